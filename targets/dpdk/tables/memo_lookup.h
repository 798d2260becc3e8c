// A forwarding core's side of a memo (memo.h).
#pragma once

#include "table.h"

// As p4_table_lookup_burst(), within a partition of a memoized table. Adds its memo's hits to the core's `recalled`.
u32 memo_lookup(struct p4_table *table, const struct partition *partition, const p4_word *const keys[], u32 packets,
                const struct p4_entry *found[]);
// A long connection fills whole bursts. If one copy serves all the packets, this does the same for less, and is true.
// They need not be known to belong to the partition, but for the first.
bool memo_recall_run(struct p4_table *table, const struct partition *partition, const p4_word *const keys[],
                     u32 packets, const struct p4_entry *found[]);
