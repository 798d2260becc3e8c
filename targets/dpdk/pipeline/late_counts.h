// A cell of a large counter is seldom in the cache. So it is fetched at once, and added to after the burst.
#pragma once

#include "program.h"

enum { LATE_COUNTS = 2 * P4_BURST };

static struct {
    size_t pending;
    struct p4_counter *cells[LATE_COUNTS];
    u32 bytes[LATE_COUNTS];
} late_counts;

P4_INLINE void p4_count_late(struct p4_counter *cell, u32 bytes) {
    size_t at = late_counts.pending;
    if (P4_UNLIKELY(at == LATE_COUNTS))
        return p4_count(cell, bytes);
    __builtin_prefetch(cell, 1);
    late_counts.cells[at] = cell;
    late_counts.bytes[at] = bytes;
    late_counts.pending = at + 1;
}

P4_INLINE void late_counts_settle(void) {
    for (size_t i = 0, pending = late_counts.pending; i < pending; i++)
        p4_count(late_counts.cells[i], late_counts.bytes[i]);
    late_counts.pending = 0;
}
