// Packets that the runtime itself had to drop, by reason. Only the forwarding core counts them.
#pragma once

#include "types.h"

enum drop_reason {
    DROP_MISS_QUEUE_FULL,
    DROP_MISS_TIMEOUT,
    DROP_CPU_QUEUE_FULL,
    DROP_NO_BUFFER,
    DROP_NO_HEADROOM,
    DROP_NO_MULTICAST_GROUP,
    DROP_NO_PORT,
    DROP_RECIRCULATION_LIMIT,
    DROP_RECIRCULATION_QUEUE_FULL,
    DROP_REASON_COUNT,
};

extern const char *const drop_names[DROP_REASON_COUNT];
extern u64 drop_counts[DROP_REASON_COUNT];

struct rte_mbuf;

void count_drop(enum drop_reason reason);
void drop(struct rte_mbuf *frame, enum drop_reason reason);
