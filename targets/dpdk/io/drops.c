#include "drops.h"

#include "buffer.h"

const char *const drop_names[DROP_REASON_COUNT] = {
    [DROP_MISS_QUEUE_FULL] = "miss_queue_full",
    [DROP_MISS_TIMEOUT] = "miss_timeout",
    [DROP_CPU_QUEUE_FULL] = "cpu_queue_full",
    [DROP_NO_BUFFER] = "no_buffer",
    [DROP_NO_HEADROOM] = "no_headroom",
    [DROP_NO_MULTICAST_GROUP] = "no_multicast_group",
    [DROP_NO_PORT] = "no_port",
    [DROP_RECIRCULATION_LIMIT] = "recirculation_limit",
    [DROP_RECIRCULATION_QUEUE_FULL] = "recirculation_queue_full",
};

u64 drop_counts[DROP_REASON_COUNT];

void count_drop(enum drop_reason reason) {
    P4_ADD(drop_counts[reason], 1);
}

void drop(struct rte_mbuf *frame, enum drop_reason reason) {
    count_drop(reason);
    buffer_free(frame);
}
