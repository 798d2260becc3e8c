// The way out of a port: each core's batch, and the transmit queues that cores must share.

#include "buffer.h"
#include "capture.h"
#include "cpu_port.h"
#include "offload.h"
#include "port.h"

enum { BACKLOG_FRAMES = 2048 };

// What one core has for a shared queue that another core was using. It never waits, and tries again at each turn.
struct backlog {
    u32 first, end;
    struct rte_mbuf *frames[BACKLOG_FRAMES];
};

struct lane_list {
    unsigned count;
    struct lane *lanes[P4_PORT_LIMIT];
};

P4_PER_THREAD u8 port_refusals[P4_BURST] = {[0 ... P4_BURST - 1] = DROP_TX_QUEUE_FULL};

static P4_PER_THREAD struct lane_list to_flush, backlogged, paced;
static struct { struct guard guard; } __attribute__((aligned(CACHE_LINE))) shared_queues[P4_PORT_LIMIT][MOST_QUEUES];

P4_INLINE void give_to_driver(struct lane *lane, unsigned queue, struct rte_mbuf **frames, unsigned count, u64 bytes) {
    struct port *port = lane->port;
    if (is_capturing(CAPTURE_OUT))
        capture_frames(CAPTURE_OUT, port->number, frames, count);
    const struct port_driver *driver = P4_PEEK(port->driver);
    unsigned sent = driver->transmit(port, queue, frames, count);
    if (P4_UNLIKELY(driver->pace) && !lane->is_paced) {
        lane->is_paced = true;
        paced.lanes[paced.count++] = lane;
    }
    for (unsigned i = sent; i < count; i++) {
        bytes -= frames[i]->pkt_len;
        drop(frames[i], port_refusals[i - sent]);
        port_refusals[i - sent] = DROP_TX_QUEUE_FULL;
    }
    P4_ADD(lane->counts.sent.packets, sent);
    P4_ADD(lane->counts.sent.bytes, bytes);
    P4_ADD(lane->counts.tx_dropped, count - sent);
}

struct departures {
    struct lane *lane;
    unsigned queue, count;
    u64 bytes;
    struct rte_mbuf *frames[P4_BURST];
};

static void send_departures(struct departures *departures) {
    if (departures->count)
        give_to_driver(departures->lane, departures->queue, departures->frames, departures->count, departures->bytes);
    departures->count = departures->bytes = 0;
}

static void depart(void *context, struct rte_mbuf *frame) {
    struct departures *departures = context;
    departures->bytes += frame->pkt_len;
    departures->frames[departures->count++] = frame;
    if (departures->count == P4_BURST)
        send_departures(departures);
}

static __attribute__((noinline)) void transmit_unfinished(struct lane *lane, unsigned queue, struct rte_mbuf **frames,
                                                          unsigned count) {
    struct departures departures = {.lane = lane, .queue = queue};
    for (unsigned i = 0; i < count; i++) {
        if (offload_suits(frames[i], lane->port->offloads))
            depart(&departures, frames[i]);
        else
            offload_complete(frames[i], depart, &departures);
    }
    send_departures(&departures);
}

P4_INLINE void transmit(struct lane *lane, unsigned queue, struct rte_mbuf **frames, unsigned count) {
    u64 bytes = 0, flags = 0;
    for (unsigned i = 0; i < count; i++) {
        bytes += frames[i]->pkt_len;
        flags |= frames[i]->ol_flags;
    }
    if (P4_UNLIKELY(flags & BUFFER_UNFINISHED))
        transmit_unfinished(lane, queue, frames, count);
    else
        give_to_driver(lane, queue, frames, count, bytes);
}

static bool has_backlog(const struct lane *lane) {
    return lane->backlog && lane->backlog->first != lane->backlog->end;
}

// NULL if another core has it.
static struct guard *take_queue(const struct port *port, unsigned queue) {
    struct guard *guard = &shared_queues[port->number][queue].guard;
    return !P4_PEEK(guard->is_taken) && guard_try(guard) ? guard : NULL;
}

// Sends the backlog and then the batch, unless another core has the queue.
static bool try_shared_queue(struct lane *lane) {
    unsigned queue = this_core % lane->port->tx_queues;
    struct guard *guard = take_queue(lane->port, queue);
    if (!guard)
        return false;
    for (struct backlog *backlog = lane->backlog; has_backlog(lane);) {
        unsigned at = backlog->first % BACKLOG_FRAMES;
        unsigned count = RTE_MIN(backlog->end - backlog->first, P4_BURST - at % P4_BURST);
        backlog->first += count;
        transmit(lane, queue, backlog->frames + at, count);
        P4_ADD(own_books()->backlog, -(u64)count);
    }
    if (lane->queued)
        transmit(lane, queue, lane->batch, lane->queued);
    guard_give(guard);
    return true;
}

static __attribute__((noinline)) void flush_shared(struct lane *lane) {
    if (try_shared_queue(lane))
        return;
    struct backlog *backlog = lane->backlog = lane->backlog ?: calloc(1, sizeof *backlog);
    for (unsigned i = 0; i < lane->queued; i++) {
        if (backlog && backlog->end - backlog->first < BACKLOG_FRAMES) {
            backlog->frames[backlog->end++ % BACKLOG_FRAMES] = lane->batch[i];
            P4_ADD(own_books()->backlog, 1);
        } else {
            drop(lane->batch[i], DROP_TX_QUEUE_FULL);
            P4_ADD(lane->counts.tx_dropped, 1);
        }
    }
    if (!lane->is_backlogged)
        backlogged.lanes[backlogged.count++] = lane;
    lane->is_backlogged = true;
}

P4_INLINE void send_batch(struct lane *lane) {
    if (P4_LIKELY(lane->port->tx_queues >= core_count))
        transmit(lane, this_core, lane->batch, lane->queued);
    else
        flush_shared(lane);
    lane->queued = 0;
}

static __attribute__((noinline)) void divert_batch(struct lane *lane) {
    for (unsigned i = 0; i < lane->queued; i++)
        port_send(lane->port->default_queue->number, lane->batch[i]);
    lane->queued = 0;
}

static void flush(struct lane *lane) {
    if (P4_UNLIKELY(lane->port->default_queue))
        divert_batch(lane);
    else
        send_batch(lane);
}

void port_send_shaped(u16 number, struct rte_mbuf **frames, unsigned count) {
    struct lane *lane = &own_lanes[number];
    if (!count)
        return;
    memcpy(lane->batch, frames, count * sizeof *frames);
    lane->queued = count;
    send_batch(lane);
}

// The batch is either empty, and not yet due for a flush, or full.
bool port_make_room(struct lane *lane) {
    if (lane->queued)
        flush(lane);
    else if (lane->port)
        to_flush.lanes[to_flush.count++] = lane;
    return lane->port;
}

void ports_flush(void) {
    while (to_flush.count)
        flush(to_flush.lanes[--to_flush.count]);
    cpu_port_flush();
}

bool ports_send_backlogs(void) {
    for (unsigned i = backlogged.count; i-- > 0;) {
        struct lane *lane = backlogged.lanes[i];
        if (!has_backlog(lane) || try_shared_queue(lane)) {
            lane->is_backlogged = false;
            backlogged.lanes[i] = backlogged.lanes[--backlogged.count];
        }
    }
    return backlogged.count;
}

static u64 pace(struct port *port) {
    if (!port || !port->driver->pace) // it has changed in a pause
        return 0;
    unsigned queue = this_core % port->tx_queues;
    struct guard *guard = take_queue(port, queue);
    if (!guard)
        return 1;
    u64 wait = port->driver->pace(port, queue);
    guard_give(guard);
    return wait;
}

u64 ports_pace(void) {
    u64 least = UINT64_MAX;
    if (P4_UNLIKELY(paced.count))
        ports_flush();
    for (unsigned i = paced.count; i-- > 0;) {
        u64 wait = pace(paced.lanes[i]->port);
        if (wait) {
            least = RTE_MIN(least, wait);
        } else {
            paced.lanes[i]->is_paced = false;
            paced.lanes[i] = paced.lanes[--paced.count];
        }
    }
    return least;
}

void ports_settle(void) {
    ports_flush();
    for (unsigned spins = 0; ports_send_backlogs();)
        spin_once(&spins);
}
