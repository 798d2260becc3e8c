// Keeps a table's search order. For table.c.
#pragma once

#include "table.h"

// Leaves the old order to the caller. If `order` has no `memo_key.since`, the memo starts afresh.
void search_order_publish(struct p4_table *table, struct search_order *order);
// Lists `subtable` at its current max_priority, whether or not it was listed before.
bool search_order_place(struct p4_table *table, struct subtable *subtable);
bool search_order_remove(struct p4_table *table, const struct subtable *subtable);
