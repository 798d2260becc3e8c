// Searches subtables for a whole burst: keys[i], for each bit i of `packets`.
#pragma once

#include "table.h"

// Returns the packets that match. The others' `entries` are undefined.
u32 burst_probe(const struct subtable *subtable, const p4_word *const keys[], u32 packets,
                const struct p4_entry *entries[]);

// As p4_table_lookup_burst(), by an order that may be NULL. Adds to `probes` the subtables that each packet visited.
u32 burst_search(const struct search_order *order, const p4_word *const keys[], u32 packets,
                 const struct p4_entry *found[], u64 *probes);
