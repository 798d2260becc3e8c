// The lowered program's tables, counters and registers, which are those of the built-in target's runtime.
#pragma once

#include "program.h"
#include "stages.h"

// The rows of lowered_objects.h.
struct lowered_table {
    const char *name;
    void (*pack_key)(const struct lowered_metadata *meta, p4_word *key);
    const u64 *hold_mask; // NULL without @p4vs_hold_by
};

// The packet that is in the pipeline.
extern struct in_flight {
    struct rte_mbuf *frame;
    u32 ticket; // for its upcall to carry, or 0
} in_flight;

void externs_init(void);
