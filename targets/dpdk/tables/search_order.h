// Keeps a partition's search order, and the memo that goes with it. For table.c.
#pragma once

#include "table.h"

// Lists `subtable` at its current max_priority, whether or not it was listed before.
bool search_order_place(const struct p4_table *table, struct partition *partition, struct subtable *subtable);
bool search_order_remove(struct partition *partition, const struct subtable *subtable);
