#include "passes.h"

#include "buffer.h"
#include "engine.h"
#include "fatal.h"
#include "miss_queue.h"
#include "offload.h"
#include "program.h"

enum { MOST_DEPTH = 64, MOST_PASSES_FOR_A_FRAME = 4096, MOST_WAITING = 4096, MOST_KEPT = 4096 };
// Room for the waiting and the kept, the miss queue's, those that it has just released, and those that run.
enum { CONTEXTS = 5 * 4096 };
enum { ORIGIN_LIBRARY = P4_BURST };

static struct passes by_core[MOST_CORES];
P4_PER_THREAD struct passes *own_passes = by_core;

// For frames that run alone: what is left of the present one, next step first, and packet-outs that came meanwhile.
// There is one core then.
static bool alone;
static struct packet *unfinished;
static struct packet_queue arrived;

void passes_init(bool lockstep) {
    alone = lockstep && p4_compiled.shows_order;
    size_t stride = RTE_ALIGN_CEIL(engine_packet_bytes, RTE_CACHE_LINE_SIZE) | RTE_CACHE_LINE_SIZE; // uses all sets
    FOR_EACH_CORE(core) {
        u8 *memory = map_on_node(CONTEXTS * (stride + sizeof(struct packet *)), core_nodes[core]);
        if (!memory)
            fatal("out of memory for the packets' contexts");
        struct passes *passes = &by_core[core];
        passes->free_packets = passes->pool = (struct packet **)(memory + CONTEXTS * stride);
        for (unsigned i = CONTEXTS; i-- > 0;)
            *passes->free_packets++ = (struct packet *)(memory + i * stride);
    }
}

void passes_use_own(void) {
    own_passes = &by_core[this_core];
}

static unsigned free_count(void) {
    return own_passes->free_packets - own_passes->pool;
}

unsigned passes_burst_size(void) {
    return alone ? 1 : P4_BURST;
}

static unsigned take_burst(struct packet_queue *queue, struct packet *burst[P4_BURST]) {
    unsigned count = 0;
    while (count < P4_BURST && queue->first)
        burst[count++] = packet_queue_take(queue);
    return count;
}

static void do_next(struct packet *packet, enum engine_start start) {
    packet->start = start;
    packet->next = unfinished;
    unfinished = packet;
}

// Returns whether all is finished. Packet-outs answer the miss that stopped the rest, so they go first.
static bool run_alone(void) {
    while (miss_queue_is_empty()) {
        if (arrived.first) {
            arrived.last->next = unfinished;
            unfinished = arrived.first;
            arrived.first = NULL;
        } else if (!unfinished && own_passes->waiting_count) {
            own_passes->waiting_count--;
            do_next(packet_queue_take(&own_passes->waiting), START_AGAIN);
        }
        struct packet *packet = unfinished;
        if (!packet)
            return true;
        unfinished = packet->next;
        if (packet->start == START_REPLICA)
            engine_replicate(packet, &(u32){0});
        else
            engine_run(&packet, 1, packet->start);
    }
    return false;
}

static bool run_in_bursts(void) {
    for (struct packet *burst[P4_BURST]; own_passes->waiting_count;) {
        unsigned count = take_burst(&own_passes->waiting, burst);
        own_passes->waiting_count -= count;
        engine_run(burst, count, START_AGAIN);
    }
    return true;
}

static void count_held(void) {
    P4_PUBLISH(own_books()->held, CONTEXTS - free_count());
}

bool passes_run_waiting(void) {
    bool any = own_passes->waiting_count;
    if (alone ? run_alone() : run_in_bursts())
        memset(own_passes->made, 0, sizeof own_passes->made);
    count_held();
    return any;
}

void passes_receive(struct rte_mbuf *const frames[], unsigned count) {
    while (P4_UNLIKELY(free_count() < count))
        drop(frames[--count], DROP_NO_BUFFER);
    struct packet *burst[P4_BURST], **taken = own_passes->free_packets -= count;
    for (unsigned i = 0; i < count; i++) {
        struct packet *packet = burst[i] = taken[i];
        __builtin_prefetch(buffer_data(frames[i]));
        packet->frame = frames[i];
        P4_RESET(packet->depth, 0);
        P4_RESET(packet->origin, i);
    }
    for (unsigned i = 0; alone && i < count; i++) {
        burst[i]->start = START_NEW;
        packet_queue_add(&arrived, burst[i]);
    }
    if (!alone)
        engine_run(burst, count, START_NEW);
    passes_run_waiting();
}

void passes_resume(struct packet_queue held) {
    for (struct packet *burst[P4_BURST]; held.first;) {
        unsigned count = take_burst(&held, burst);
        for (unsigned i = 0; i < count; i++)
            burst[i]->origin = i;
        engine_run(burst, count, START_HELD);
        passes_run_waiting();
    }
}

bool packet_defer_replicas(struct packet *packet) {
    if (alone)
        do_next(packet, START_REPLICA);
    return alone;
}

static void packet_free(struct packet *packet) {
    packet->fate = 0;
    buffer_free(packet->frame);
    rte_pktmbuf_free(packet->as_received);
    packet->as_received = NULL;
    packet_end(packet);
}

void packet_drop(struct packet *packet, enum drop_reason reason) {
    note_drop(packet->frame, reason);
    packet_free(packet);
    count_held();
}

void packet_drop_for_program(struct packet *packet) {
    if (packet->fate == FATE_ABSORBED)
        P4_ADD(own_books()->absorbed, 1);
    else if (!packet->fate && !packet->depth && packet->frame->port == P4_CPU_PORT)
        P4_ADD(own_books()->released, 1);
    else
        note_drop(packet->frame, packet->fate ?: DROP_PROGRAM);
    packet_free(packet);
}

static struct packet *clone_over(const struct packet *packet, struct rte_mbuf *frame) {
    struct packet *copy = *--own_passes->free_packets;
    *copy = (struct packet){.frame = frame, .depth = packet->depth, .origin = packet->origin};
    engine_copy(copy, packet);
    return copy;
}

struct packet *packet_clone(const struct packet *packet) {
    struct rte_mbuf *frame = free_count() > P4_BURST ? buffer_copy(packet->frame) : NULL;
    return frame ? clone_over(packet, frame) : NULL;
}

static void go_again(struct packet *packet, bool at_once) {
    if (P4_UNLIKELY(packet->depth == MOST_DEPTH || own_passes->made[packet->origin] == MOST_PASSES_FOR_A_FRAME))
        return packet_drop(packet, DROP_RECIRCULATION_LIMIT);
    if (P4_UNLIKELY(own_passes->waiting_count == MOST_WAITING))
        return packet_drop(packet, DROP_RECIRCULATION_QUEUE_FULL);
    packet->depth++;
    own_passes->made[packet->origin]++;
    if (at_once)
        return do_next(packet, START_AGAIN);
    packet_queue_add(&own_passes->waiting, packet);
    own_passes->waiting_count++;
}

void packet_pass_again(struct packet *packet, u8 instance_type) {
    packet->instance_type = instance_type;
    go_again(packet, alone);
}

static void recirculate_piece(void *context, struct rte_mbuf *frame) {
    const struct packet *whole = context;
    if (free_count() <= P4_BURST)
        return drop(frame, DROP_NO_BUFFER);
    struct packet *piece = clone_over(whole, frame);
    piece->field_list = whole->field_list;
    packet_pass_again(piece, INSTANCE_RECIRCULATED);
}

void packet_recirculate_finished(struct packet *packet) {
    offload_complete(packet->frame, recirculate_piece, packet);
    packet_end(packet);
}

struct packet *packet_keep(const struct packet *packet) {
    struct packet *kept = own_passes->kept_count < MOST_KEPT ? packet_clone(packet) : NULL;
    own_passes->kept_count += kept != NULL;
    P4_ADD(own_books()->remade, kept != NULL);
    return kept;
}

void packet_send_again(struct packet *kept) {
    own_passes->kept_count--;
    kept->field_list = EVERY_FIELD_LIST;
    kept->instance_type = INSTANCE_RECIRCULATED;
    kept->origin = ORIGIN_LIBRARY;
    go_again(kept, false);
}

void packet_discard(struct packet *kept) {
    own_passes->kept_count--;
    P4_ADD(own_books()->absorbed, 1);
    packet_free(kept);
}
