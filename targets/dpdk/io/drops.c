#include "drops.h"

#include "buffer.h"
#include "capture.h"

const char *const drop_names[DROP_REASON_COUNT] = {
    [DROP_MISS_QUEUE_FULL] = "miss_queue_full",
    [DROP_MISS_TIMEOUT] = "miss_timeout",
    [DROP_CPU_QUEUE_FULL] = "cpu_queue_full",
    [DROP_CONTROLLER_NOT_READING] = "controller_not_reading",
    [DROP_NO_CONTROLLER] = "no_controller",
    [DROP_NO_BUFFER] = "no_buffer",
    [DROP_NO_HEADROOM] = "no_headroom",
    [DROP_NO_MULTICAST_GROUP] = "no_multicast_group",
    [DROP_NO_PORT] = "no_port",
    [DROP_RECIRCULATION_LIMIT] = "recirculation_limit",
    [DROP_RECIRCULATION_QUEUE_FULL] = "recirculation_queue_full",
    [DROP_TX_QUEUE_FULL] = "tx_queue_full",
    [DROP_TX_OVER_MTU] = "tx_over_mtu",
    [DROP_TX_LINK_DOWN] = "tx_link_down",
    [DROP_TX_ERROR] = "tx_error",
    [DROP_CT_PORT_FULL] = "ct_port_full",
    [DROP_LOOP_LIMIT] = "loop_limit",
    [DROP_EGRESS_QUEUE_FULL] = "egress_queue_full",
    [DROP_PROGRAM] = "program",
};

u64 drop_counts[MOST_CORES][P4_PORT_LIMIT][DROP_CODES];
struct core_books books_by_core[MOST_CORES];

struct books books_total(void) {
    struct books total = {0};
    FOR_EACH_CORE(core) {
        for (unsigned term = 0; term < sizeof total / sizeof(u64); term++)
            ((p4_word *)&total)[term] += P4_PEEK(((p4_word *)&books_by_core[core].books)[term]);
    }
    return total;
}

u64 drops_total(u16 in_port, unsigned reason) {
    u64 total = 0;
    FOR_EACH_CORE(core) {
        total += P4_PEEK(drop_counts[core][in_port][reason]);
    }
    return total;
}

void note_drop(const struct rte_mbuf *frame, enum drop_reason reason) {
    count_drop(buffer_in_port(frame), reason);
    if (is_capturing(CAPTURE_DROPS))
        capture_drop(frame, reason);
}

void drop(struct rte_mbuf *frame, enum drop_reason reason) {
    note_drop(frame, reason);
    buffer_free(frame);
}
