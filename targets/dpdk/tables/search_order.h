// Keeps a table's search order. For table.c.
#pragma once

#include "table.h"

// Lists `subtable` at its current max_priority, whether or not it was listed before.
bool search_order_place(struct p4_table *table, struct subtable *subtable);
bool search_order_remove(struct p4_table *table, const struct subtable *subtable);
