#include "cpu_port.h"

#include "buffer.h"
#include "fatal.h"
#include "miss_queue.h"
#include "port.h"
#include "shares.h"

#include <poll.h>
#include <rte_ring.h>
#include <sys/eventfd.h>

enum { COMMON_PACKET_INS = 2048, PACKET_IN_QUEUE = 4096, PACKET_OUT_QUEUE = 1024, PACKET_IN_BATCH = 128 };

struct message {
    struct rte_mbuf *frame;
    u64 ticket;
};

struct queue {
    struct rte_ring *ring;
    int doorbell;
};

static struct queue packet_ins, packet_outs;
static bool doorbell_due;
static u16 relayed_in_port;
static u32 queued_by_port[P4_PORT_LIMIT], relayed_by_port[P4_PORT_LIMIT]; // ever; each has one writer

static struct queue create_queue(const char *name, unsigned size, unsigned flags) {
    struct queue queue = {rte_ring_create_elem(name, sizeof(struct message), size, SOCKET_ID_ANY, flags),
                          eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
    if (!queue.ring || queue.doorbell < 0)
        fatal("cannot make the %s queue; free some memory or file descriptors", name);
    return queue;
}

void cpu_port_init(void) {
    packet_ins = create_queue("packet-in", PACKET_IN_QUEUE, RING_F_SP_ENQ | RING_F_SC_DEQ);
    packet_outs = create_queue("packet-out", PACKET_OUT_QUEUE, RING_F_SC_DEQ);
}

bool cpu_port_send(struct rte_mbuf *frame, u32 ticket, u32 header_bytes) {
    u16 port = buffer_in_port(frame);
    u32 own = queued_by_port[port] - P4_PEEK(relayed_by_port[port]);
    if (!is_within_share(COMMON_PACKET_INS, rte_ring_count(packet_ins.ring) + 1, own + 1) ||
        rte_ring_enqueue_elem(packet_ins.ring, &(struct message){frame, ticket}, sizeof(struct message))) {
        rte_pktmbuf_adj(frame, header_bytes);
        drop(frame, DROP_CPU_QUEUE_FULL);
        return false;
    }
    queued_by_port[port]++;
    return doorbell_due = true;
}

void cpu_port_flush(void) {
    if (P4_UNLIKELY(doorbell_due))
        eventfd_write(packet_ins.doorbell, 1);
    doorbell_due = false;
}

bool cpu_port_receive(void) {
    struct message messages[P4_BURST];
    struct rte_mbuf *frames[P4_BURST];
    unsigned count = rte_ring_dequeue_burst_elem(packet_outs.ring, messages, sizeof *messages, P4_BURST, NULL);
    if (P4_LIKELY(!count))
        return false;
    // The holds close first, so that a packet-out's later passes do not queue behind the packets that it releases.
    struct packet_queue released[P4_BURST];
    for (unsigned i = 0; i < count; i++) {
        frames[i] = messages[i].frame;
        frames[i]->port = P4_CPU_PORT;
        *buffer_capture_time(frames[i]) = miss_queue_paused_time();
        released[i] = miss_queue_release(messages[i].ticket);
    }
    passes_receive(frames, count);
    for (unsigned i = 0; i < count; i++)
        passes_resume(released[i]);
    ports_flush();
    return true;
}

int cpu_port_doorbell(void) {
    return packet_outs.doorbell;
}

void cpu_port_take_packet_ins(int timeout_ms, packet_in_handler *handler, void *context) {
    struct message messages[PACKET_IN_BATCH];
    if (rte_ring_empty(packet_ins.ring)) {
        poll(&(struct pollfd){.fd = packet_ins.doorbell, .events = POLLIN}, 1, timeout_ms);
        eventfd_read(packet_ins.doorbell, &(eventfd_t){0});
    }
    unsigned count = rte_ring_dequeue_burst_elem(packet_ins.ring, messages, sizeof *messages, PACKET_IN_BATCH, NULL);
    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = messages[i].frame;
        relayed_in_port = buffer_in_port(frame);
        P4_ADD(relayed_by_port[relayed_in_port], 1);
        handler(context, buffer_data(frame), frame->data_len, messages[i].ticket, i + 1 < count);
        rte_pktmbuf_free(frame);
    }
}

void cpu_port_count_unsent(enum drop_reason reason) {
    count_drop(relayed_in_port, reason);
}

enum packet_out_result cpu_port_packet_out(const u8 *data, u32 length, u32 ticket, u16 in_port) {
    if (length > UINT16_MAX - RTE_PKTMBUF_HEADROOM)
        return PACKET_OUT_TOO_LONG;
    struct rte_mbuf *frame = buffer_holding(data, length);
    if (frame)
        buffer_name_in_port(frame, in_port);
    if (!frame || rte_ring_enqueue_elem(packet_outs.ring, &(struct message){frame, ticket}, sizeof(struct message))) {
        rte_pktmbuf_free(frame);
        return PACKET_OUT_TRY_AGAIN;
    }
    eventfd_write(packet_outs.doorbell, 1);
    return PACKET_OUT_QUEUED;
}
