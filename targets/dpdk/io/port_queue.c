// An egress queue: a port whose frames leave by another, when that one's shaper lets them.
//
// One core at a time adds to a queue, as to any port with one transmit queue. Whichever core has the shaper takes from
// all its queues, and no core waits for it.

#include "buffer.h"
#include "clock.h"
#include "devices.h"
#include "guard.h"
#include "refusals.h"
#include "shaper.h"
#include "shares.h"

#include <stdlib.h>

// A queue holds a tenth of a second at its highest rate, within these bounds.
enum { MOST_FRAMES = 1024, LEAST_BYTES = 128 << 10, DELAY_NANOSECONDS = 100000000 };
// All queues together take this part of the small buffers, or this many large ones, before they must share a reserve.
enum { BUFFERS_DIVISOR = 4, COMMON_LARGE_BUFFERS = 160 };
#define HIGHEST_RATE 10000000000000ull

struct queue {
    struct shaped_class class; // first, so that a class is its queue
    u16 parent;
    bool is_default, is_listed;
    u64 total;
    // Ever. The adding core writes `in`, and the taking one `out`.
    struct amount {
        u32 frames, bytes, buffers;
    } in, out;
    struct rte_mbuf *frames[MOST_FRAMES];
};

static struct parent {
    struct guard guard;
    struct shaper shaper;
} __attribute__((aligned(CACHE_LINE))) parents[P4_PORT_LIMIT];
static u32 buffers_held;

static const struct port_driver driver;

// NULL unless frames can leave by it.
static struct port *parent_of(const struct queue *queue) {
    struct port *parent = P4_PEEK(ports_by_number[queue->parent]);
    return parent && parent->driver != &driver ? parent : NULL;
}

static u32 common_buffers(void) {
    return buffers_small_pool(ANY_NODE)->size / BUFFERS_DIVISOR;
}

static struct amount with_frame(struct amount amount, const struct rte_mbuf *frame) {
    u32 buffers = buffer_is_large(frame) ? common_buffers() / COMMON_LARGE_BUFFERS + 1 : 1;
    return (struct amount){amount.frames + 1, amount.bytes + frame->pkt_len, amount.buffers + buffers};
}

static void publish(struct amount *place, struct amount amount) {
    P4_PUBLISH(place->bytes, amount.bytes);
    P4_PUBLISH(place->buffers, amount.buffers);
    P4_PUBLISH(place->frames, amount.frames);
}

static bool has_room(const struct queue *queue, struct amount in) {
    double own = queue->class.ceiling.rate, total = parents[queue->parent].shaper.total.rate;
    double rate = own && total ? RTE_MIN(own, total) : own + total;
    u32 bytes = in.bytes - P4_PEEK(queue->out.bytes), all = P4_PEEK(buffers_held) + in.buffers - queue->in.buffers;
    return in.frames - P4_ACQUIRE(queue->out.frames) <= MOST_FRAMES &&
           (!rate || bytes <= LEAST_BYTES || bytes <= rate * DELAY_NANOSECONDS) &&
           is_within_share(common_buffers(), all, in.buffers - P4_PEEK(queue->out.buffers));
}

static struct rte_mbuf *take(struct queue *queue) {
    struct rte_mbuf *frame = queue->frames[queue->out.frames % MOST_FRAMES];
    struct amount out = with_frame(queue->out, frame);
    __atomic_sub_fetch(&buffers_held, out.buffers - queue->out.buffers, __ATOMIC_RELAXED);
    publish(&queue->out, out);
    P4_ADD(own_books()->dequeued, 1);
    return frame;
}

static void show_first(struct queue *queue) {
    bool is_empty = P4_ACQUIRE(queue->in.frames) == queue->out.frames;
    queue->class.waiting_bytes = is_empty ? 0 : queue->frames[queue->out.frames % MOST_FRAMES]->pkt_len ?: 1;
}

// Returns the nanoseconds until more may go, or 0 if nothing waits.
static u64 release(u16 number) {
    struct shaper *shaper = &parents[number].shaper;
    struct rte_mbuf *frames[P4_BURST];
    u64 wait;
    shaper_advance(shaper, clock_now());
    for (struct shaped_class *each = shaper->classes; each; each = each->next)
        show_first((struct queue *)each);
    for (unsigned sent = 0; sent < MOST_FRAMES; sent += P4_BURST) {
        unsigned count = 0;
        for (struct queue *chosen; count < P4_BURST && (chosen = (struct queue *)shaper_choose(shaper, &wait));) {
            frames[count++] = take(chosen);
            show_first(chosen);
        }
        port_send_shaped(number, frames, count);
        if (count < P4_BURST)
            return wait;
    }
    return 1;
}

static u64 pace(struct port *port, unsigned index P4_UNUSED) {
    struct queue *queue = port->state;
    struct guard *guard = &parents[queue->parent].guard;
    if (queue->in.frames == P4_ACQUIRE(queue->out.frames))
        return 0;
    if (!guard_try(guard))
        return 1;
    u64 wait = release(queue->parent);
    guard_give(guard);
    return wait;
}

static unsigned transmit(struct port *port, unsigned index, struct rte_mbuf **frames, unsigned count) {
    struct queue *queue = port->state;
    if (!parent_of(queue))
        return port_away.transmit(port, index, frames, count);
    struct refused refused = {0};
    struct amount in = queue->in;
    for (unsigned i = 0; i < count; i++) {
        struct amount more = with_frame(in, frames[i]);
        if (has_room(queue, more)) {
            queue->frames[in.frames % MOST_FRAMES] = frames[i];
            in = more;
        } else {
            refuse_frame(&refused, frames[i], DROP_EGRESS_QUEUE_FULL);
        }
    }
    __atomic_add_fetch(&buffers_held, in.buffers - queue->in.buffers, __ATOMIC_RELAXED);
    publish(&queue->in, in);
    return leave_refused(&refused, frames, count);
}

static void find_total(struct shaper *shaper) {
    u64 least = 0;
    for (struct shaped_class *each = shaper->classes; each; each = each->next) {
        u64 total = ((struct queue *)each)->total;
        least = total && (!least || total < least) ? total : least;
    }
    shaper->total = bucket_of_rate(least);
}

static void drop_frames(struct queue *queue) {
    while (queue->in.frames != queue->out.frames)
        drop(take(queue), DROP_TX_LINK_DOWN);
}

static void settle(struct port *port) {
    struct queue *queue = port->state;
    struct shaper *shaper = &parents[queue->parent].shaper;
    if (!queue->is_listed) {
        queue->is_listed = true;
        queue->class.next = shaper->classes;
        shaper->classes = &queue->class;
        find_total(shaper);
    }
    if (!parent_of(queue))
        drop_frames(queue);
    else if (queue->is_default)
        parent_of(queue)->default_queue = port;
}

static void drain(struct port *port) {
    struct queue *queue = port->state;
    struct shaper *shaper = &parents[queue->parent].shaper;
    drop_frames(queue);
    struct shaped_class **place = &shaper->classes;
    while (*place != &queue->class)
        place = &(*place)->next;
    *place = queue->class.next;
    find_total(shaper);
    if (queue->is_default && parent_of(queue))
        parent_of(queue)->default_queue = NULL;
}

static void describe(struct port *port, struct port_status *status) {
    status->link_up = parent_of(port->state);
}

static void close_queue(struct port *port) {
    free(port->state);
}

static const struct port_driver driver = {
    .transmit = transmit, .pace = pace, .settle = settle, .describe = describe, .drain = drain, .close = close_queue};

// Moves `*text` past it, if it is next.
static bool read_number(const char **text, const char *prefix, u64 most, u64 *number) {
    size_t length = strlen(prefix);
    if (strncmp(*text, prefix, length) || !strspn(*text + length, "0123456789"))
        return false;
    char *end;
    u64 value = strtoull(*text + length, &end, 10);
    if (value > most)
        return false;
    *number = value;
    *text = end;
    return true;
}

static const char *read_settings(const char *text, struct queue *queue) {
    u64 parent = 0, least = 0, most = 0, priority = 0, id;
    const char *rest = text;
    bool is_sound = read_number(&rest, "", P4_CPU_PORT - 1, &parent);
    while (is_sound && *rest) {
        bool is_default = strncmp(rest, ",default", strlen(",default")) == 0;
        queue->is_default |= is_default;
        rest += is_default ? strlen(",default") : 0;
        is_sound = is_default || read_number(&rest, ",min=", HIGHEST_RATE, &least) ||
                   read_number(&rest, ",max=", HIGHEST_RATE, &most) ||
                   read_number(&rest, ",total=", HIGHEST_RATE, &queue->total) ||
                   read_number(&rest, ",priority=", UINT32_MAX, &priority) ||
                   read_number(&rest, ",id=", UINT32_MAX, &id); // which only tells like queues apart
    }
    if (!is_sound)
        return device_fault("'queue:%s' is wrong at '%s'; write queue:PARENT[,min=N][,max=N][,total=N][,priority=N]"
                            "[,default], with a parent below %d and rates of up to %llu bits a second",
                            text, rest, P4_CPU_PORT, HIGHEST_RATE);
    if (most && least > most)
        return device_fault("'queue:%s' has a min above its max", text);
    queue->parent = parent;
    queue->class = (struct shaped_class){bucket_of_rate(least), bucket_of_rate(most), .priority = priority};
    return NULL;
}

static const char *conflict(const struct port *port, const struct queue *queue) {
    const struct port *parent = ports_by_number[queue->parent];
    if (queue->parent == port->number || (parent && parent->driver == &driver))
        return device_fault("datapath port %u is a queue, and cannot have queues", queue->parent);
    for (struct shaped_class *each = parents[queue->parent].shaper.classes; each; each = each->next)
        if (queue->is_default && ((struct queue *)each)->is_default)
            return device_fault("datapath port %u has a default queue already", queue->parent);
    return NULL;
}

const char *port_open_queue(struct port *port, const char *settings, enum opening opening P4_UNUSED) {
    struct queue *queue = port->state = calloc(1, sizeof *queue);
    const char *fault = !queue ? "out of memory" : read_settings(settings, queue) ?: conflict(port, queue);
    if (fault)
        free(queue);
    port->driver = &driver;
    port->offloads = OFFLOAD_CHECKSUM; // a large segment would be one burst, however slow the queue
    return fault;
}
