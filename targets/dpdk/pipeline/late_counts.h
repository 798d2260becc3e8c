// A cell of a large counter is seldom in the cache. So it is fetched at once, and added to after the burst.
#pragma once

#include "program.h"

enum { LATE_COUNTS = 2 * P4_BURST };

static P4_PER_THREAD struct {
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
    size_t pending = late_counts.pending, i = 0;
    // Additions to one cell would each wait for the last, so a burst that starts with a run of them sums it first.
    if (pending > 1 && late_counts.cells[0] == late_counts.cells[pending - 1]) {
        struct p4_counter *cell = late_counts.cells[0];
        u64 bytes = 0;
        for (; i < pending && late_counts.cells[i] == cell; i++)
            bytes += late_counts.bytes[i];
        P4_ADD(cell->packets, i);
        P4_ADD(cell->bytes, bytes);
    }
    for (; i < pending; i++)
        p4_count(late_counts.cells[i], late_counts.bytes[i]);
    late_counts.pending = 0;
}
