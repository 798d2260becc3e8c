// For a driver's `transmit` that may refuse one frame and take a later one.
#pragma once

#include "port.h"

#include <string.h>

struct refused {
    unsigned count;
    struct rte_mbuf *frames[P4_BURST];
};

P4_INLINE void refuse_frame(struct refused *refused, struct rte_mbuf *frame, enum drop_reason reason) {
    port_refusals[refused->count] = reason;
    refused->frames[refused->count++] = frame;
}

// Puts them last among the `count` frames, and returns how many were taken.
P4_INLINE unsigned leave_refused(const struct refused *refused, struct rte_mbuf **frames, unsigned count) {
    if (P4_UNLIKELY(refused->count))
        memcpy(frames + count - refused->count, refused->frames, refused->count * sizeof *frames);
    return count - refused->count;
}
