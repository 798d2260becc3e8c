#include "cpu_port.h"

#include "buffer.h"
#include "fatal.h"
#include "miss_queue.h"
#include "rcu.h"
#include "rx_queues.h"
#include "shares.h"

#include <poll.h>
#include <pthread.h>
#include <rte_ring.h>
#include <sys/eventfd.h>

enum { COMMON_PACKET_INS = 2048, PACKET_IN_QUEUE = 4096, PACKET_OUT_QUEUE = 1024, PACKET_IN_BATCH = 128 };

struct message {
    struct rte_mbuf *frame;
    u32 ticket;
    u32 core; // that is to forward a packet-out
};

static struct rte_ring *packet_ins;
static int relay_doorbell, doorbells[MOST_CORES];
static P4_PER_THREAD bool doorbell_due;
static u16 relayed_in_port;
static u32 queued_by_port[P4_PORT_LIMIT]; // now

// They are forwarded in one order. So only the core that the first names may take any, and the others go on.
static struct {
    u64 first, end;
    pthread_mutex_t adding;
    struct message messages[PACKET_OUT_QUEUE];
} __attribute__((aligned(CACHE_LINE))) packet_outs = {.adding = PTHREAD_MUTEX_INITIALIZER};

static int create_doorbell(void) {
    int doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (doorbell < 0)
        fatal("cannot make the controller's queues; raise the limit on open files");
    return doorbell;
}

void cpu_port_init(void) {
    unsigned flags = RING_F_SC_DEQ | (has_several_cores() ? 0 : RING_F_SP_ENQ);
    if (!(packet_ins =
              rte_ring_create_elem("packet-in", sizeof(struct message), PACKET_IN_QUEUE, SOCKET_ID_ANY, flags)))
        fatal("cannot make the packet-in queue; free some memory");
    relay_doorbell = create_doorbell();
    FOR_EACH_CORE(core) {
        doorbells[core] = create_doorbell();
    }
}

bool cpu_port_send(struct rte_mbuf *frame, u32 ticket, u32 header_bytes) {
    u16 port = buffer_in_port(frame);
    if (!is_within_share(COMMON_PACKET_INS, rte_ring_count(packet_ins) + 1, P4_ADD_SHARED(queued_by_port[port], 1)) ||
        rte_ring_enqueue_elem(packet_ins, &(struct message){frame, ticket, 0}, sizeof(struct message))) {
        P4_ADD_SHARED(queued_by_port[port], -1);
        rte_pktmbuf_adj(frame, header_bytes);
        drop(frame, DROP_CPU_QUEUE_FULL);
        return false;
    }
    return doorbell_due = true;
}

void cpu_port_flush(void) {
    if (P4_UNLIKELY(doorbell_due))
        eventfd_write(relay_doorbell, 1);
    doorbell_due = false;
}

static struct message *packet_out_at(u64 place) {
    return &packet_outs.messages[place % PACKET_OUT_QUEUE];
}

P4_INLINE void forward_packet_outs(u64 first, unsigned count) {
    // The holds close first, so that a packet-out's later passes do not queue behind the packets that it releases.
    struct rte_mbuf *frames[P4_BURST];
    struct packet_queue released[P4_BURST];
    for (unsigned i = 0; i < count; i++) {
        frames[i] = packet_out_at(first + i)->frame;
        frames[i]->port = P4_CPU_PORT;
        *buffer_capture_time(frames[i]) = miss_queue_paused_time();
        released[i] = miss_queue_release(packet_out_at(first + i)->ticket);
    }
    passes_receive(frames, count);
    for (unsigned i = 0; i < count; i++)
        passes_resume(released[i]);
    ports_flush();
}

bool cpu_port_receive(void) {
    u64 first = P4_ACQUIRE(packet_outs.first), end = P4_ACQUIRE(packet_outs.end);
    unsigned count = 0;
    while (first + count < end && count < P4_BURST && P4_ACQUIRE(packet_out_at(first + count)->core) == this_core)
        count++;
    if (P4_LIKELY(!count))
        return false;
    if (P4_PEEK(packet_outs.first) != first) // so those places may have held later ones
        return true;
    forward_packet_outs(first, count);
    ports_settle();
    __atomic_store_n(&packet_outs.first, first += count, __ATOMIC_SEQ_CST);
    unsigned next =
        first < __atomic_load_n(&packet_outs.end, __ATOMIC_SEQ_CST) ? P4_PEEK(packet_out_at(first)->core) : this_core;
    if (next != this_core)
        eventfd_write(doorbells[next], 1);
    return true;
}

int cpu_port_doorbell(unsigned core) {
    return doorbells[core];
}

void cpu_port_wake_all(void) {
    FOR_EACH_CORE(core) {
        eventfd_write(doorbells[core], 1);
    }
}

void cpu_port_take_packet_ins(int timeout_ms, packet_in_handler *handler, void *context) {
    struct message messages[PACKET_IN_BATCH];
    if (rte_ring_empty(packet_ins)) {
        poll(&(struct pollfd){.fd = relay_doorbell, .events = POLLIN}, 1, timeout_ms);
        eventfd_read(relay_doorbell, &(eventfd_t){0});
    }
    unsigned count = rte_ring_dequeue_burst_elem(packet_ins, messages, sizeof *messages, PACKET_IN_BATCH, NULL);
    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = messages[i].frame;
        relayed_in_port = buffer_in_port(frame);
        P4_ADD_SHARED(queued_by_port[relayed_in_port], -1);
        handler(context, buffer_data(frame), frame->data_len, messages[i].ticket, i + 1 < count);
        rte_pktmbuf_free(frame);
    }
}

void cpu_port_count_unsent(enum drop_reason reason) {
    count_drop(relayed_in_port, reason);
}

static bool queue_packet_out(struct message message) {
    pthread_mutex_lock(&packet_outs.adding);
    u64 end = packet_outs.end;
    bool has_room = end - P4_ACQUIRE(packet_outs.first) < PACKET_OUT_QUEUE;
    if (has_room) {
        packet_out_at(end)->frame = message.frame;
        packet_out_at(end)->ticket = message.ticket;
        P4_PUBLISH(packet_out_at(end)->core, message.core);
        __atomic_store_n(&packet_outs.end, end + 1, __ATOMIC_SEQ_CST);
    }
    pthread_mutex_unlock(&packet_outs.adding);
    return has_room;
}

enum packet_out_result cpu_port_packet_out(const u8 *data, u32 length, u32 ticket, u16 in_port) {
    if (length > UINT16_MAX - RTE_PKTMBUF_HEADROOM)
        return PACKET_OUT_TOO_LONG;
    if (!in_port && !ticket && has_several_cores())
        rcu_await_readers();
    unsigned core = ticket ? miss_queue_core_of(ticket) : rx_queues_home(in_port);
    struct rte_mbuf *frame = buffer_holding(data, length);
    if (frame)
        buffer_name_in_port(frame, in_port);
    if (!frame || !queue_packet_out((struct message){frame, ticket, core})) {
        rte_pktmbuf_free(frame);
        return PACKET_OUT_TRY_AGAIN;
    }
    eventfd_write(doorbells[core], 1);
    return PACKET_OUT_QUEUED;
}
