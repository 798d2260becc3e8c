#include "pipeline.h"

#include "miss_queue.h"
#include "outputs.h"
#include "program_code.h"

#include <time.h>

static struct p4_packet packets[P4_BURST];
static u8 scratch[P4_BURST + 1][P4_SCRATCH_BYTES];

struct burst {
    struct rte_mbuf *const *frames;
    u32 live;                       // packets that the miss queue has not taken
    u32 waiting[P4_STOP_COUNT + 1]; // by stop, from 1
    u32 with_ticket;
    u32 tickets[P4_BURST];
    const p4_word *keys[P4_BURST];
};

P4_UNUSED static u64 microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * 1000000ull + now.tv_nsec / 1000) & low_ones(48);
}

// Hides where the packet is, so that the compiler keeps its address instead of working it out at each use.
P4_INLINE struct p4_packet *packet_at(unsigned i) {
    struct p4_packet *p = &packets[i];
    __asm__("" : "+r"(p));
    return p;
}

// `arrived` is the stage's own note of who waits where. Indexed by constants, it stays in registers.
P4_INLINE void run_ingress(struct burst *burst, u32 arrived[], struct p4_packet *restrict p, unsigned i,
                           unsigned from_stop, const struct p4_entry *entry) {
    unsigned reached = p4_ingress(p, from_stop, entry);
#pragma GCC unroll 16
    for (unsigned stop = from_stop + 1; stop <= P4_STOP_COUNT; stop++)
        if (reached == stop) {
            arrived[stop] |= 1u << i;
            burst->keys[i] = p->key;
        }
}

P4_INLINE void add_arrivals(struct burst *burst, const u32 arrived[]) {
    for (unsigned stop = 0; stop <= P4_STOP_COUNT; stop++)
        burst->waiting[stop] |= arrived[stop];
}

P4_INLINE void begin(struct p4_packet *restrict p, struct rte_mbuf *frame, u8 *own_scratch) {
    buffer_fence(frame);
    p->meta = (struct p4_metadata){.ingress_port = frame->port, .packet_length = frame->data_len};
#if P4_USES_TIMESTAMPS
    p->meta.ingress_global_timestamp = microseconds();
#endif
    p->valid = 0;
    p->headers_moved = false;
    p->frame = buffer_data(frame);
    p->length = frame->data_len;
    p->scratch = own_scratch;
    p4_parse(p);
    p4_verify_checksums(p);
}

// A packet that hits must wait too if an earlier one of its flow is with the controller.
// Returns the packets that go on.
static u32 hold_behind_misses(struct burst *burst, u32 waiting, const struct p4_entry *const found[]) {
    static const u64 mask[] = P4_HOLD_MASK;
    P4_FOR_EACH_BIT(i, waiting) {
        if (found[i] && miss_queue_is_empty())
            continue;
        u32 flow = hold_hash(burst->keys[i], mask, sizeof mask / sizeof mask[0]);
        if (miss_queue_take(flow, burst->frames[i], !found[i], &burst->tickets[i]))
            burst->live &= ~(1u << i);
        else
            burst->with_ticket |= (u32)(burst->tickets[i] != 0) << i;
    }
    return waiting & burst->live;
}

P4_INLINE void pass_stop(struct burst *burst, unsigned stop) {
    static const unsigned tables[] = P4_STOP_TABLES;
    const struct p4_entry *found[P4_BURST];
    u32 waiting = burst->waiting[stop];
    if (!waiting)
        return;
    u32 missed = p4_table_lookup_burst(&p4_tables[tables[stop]], burst->keys, waiting, found);
    if (stop == P4_HOLD_STOP && P4_UNLIKELY(missed || !miss_queue_is_empty())) {
        waiting = hold_behind_misses(burst, waiting, found);
        p4_table_uncount(&p4_tables[tables[stop]], ~waiting);
    }
    u32 arrived[P4_STOP_COUNT + 1] = {0};
    P4_FOR_EACH_BIT(i, waiting) {
        run_ingress(burst, arrived, packet_at(i), i, stop, found[i]);
    }
    add_arrivals(burst, arrived);
}

static bool deparse(const struct p4_packet *p, struct rte_mbuf *frame) {
    u8 headers[P4_EMITTED_BYTES];
    int length = packet_emit(p, headers), growth = length - (int)(p->payload - p->frame);
    if (growth > frame->data_off && !make_headroom(frame, growth))
        return false;
    frame->data_off -= growth;
    frame->pkt_len = frame->data_len += growth;
    memcpy(buffer_data(frame), headers, length);
    return true;
}

// Takes the frame. A ticket that goes to the controller with it is cleared.
P4_INLINE void run_egress(struct p4_packet *restrict p, struct rte_mbuf *frame, u16 port, u32 *ticket) {
    p->meta.egress_port = port;
    p->meta.egress_spec = 0;
#if P4_USES_TIMESTAMPS
    p->meta.egress_global_timestamp = microseconds();
#endif
    p4_egress(p);
    if (P4_UNLIKELY(p->meta.egress_spec == P4_DROP_PORT)) {
        buffer_free(frame);
        return;
    }
    p4_update_checksums(p);
    buffer_unfence(frame);
    if (p->headers_moved && !deparse(p, frame))
        drop(frame, DROP_NO_HEADROOM);
    else
        send_out(port, frame, ticket);
}

static void replicate(const struct p4_packet *p, struct rte_mbuf *frame, u32 *ticket) {
    const struct multicast_group *group = replicas_of(p->meta.mcast_grp, frame);
    for (u32 i = 0; group && i < group->count; i++) {
        struct rte_mbuf *own = replica_frame(group, i, frame);
        if (!own)
            continue;
        struct p4_packet replica;
        packet_copy(&replica, p, buffer_data(own), scratch[P4_BURST]);
        replica.meta.egress_rid = group->replicas[i].instance;
        replica.meta.instance_type = INSTANCE_REPLICATION;
        run_egress(&replica, own, group->replicas[i].port, ticket);
    }
}

P4_INLINE void finish(struct p4_packet *restrict p, struct rte_mbuf *frame, u32 ticket) {
    if (p->meta.mcast_grp)
        replicate(p, frame, &ticket);
    else if (p->meta.egress_spec != P4_DROP_PORT)
        run_egress(p, frame, p->meta.egress_spec, &ticket);
    else
        buffer_free(frame);
    if (P4_UNLIKELY(ticket))
        miss_queue_abandon(ticket);
}

// Each stage is a function of its own, which gives it all the registers and a line in a profile.
#define STAGE static __attribute__((noinline))

STAGE void parse_burst(struct burst *restrict burst, unsigned count) {
    struct rte_mbuf *const *frames = burst->frames;
    u32 arrived[P4_STOP_COUNT + 1] = {0};
    for (unsigned i = 0; i < count; i++)
        __builtin_prefetch(buffer_data(frames[i]));
    for (unsigned i = 0; i < count; i++) {
        struct p4_packet *p = packet_at(i);
        begin(p, frames[i], scratch[i]);
        run_ingress(burst, arrived, p, i, 0, NULL);
    }
    add_arrivals(burst, arrived);
}

STAGE void pass_stops(struct burst *restrict burst) {
#pragma GCC unroll 16
    for (unsigned stop = 1; stop <= P4_STOP_COUNT; stop++)
        pass_stop(burst, stop);
}

STAGE void finish_burst(const struct burst *restrict burst) {
    P4_FOR_EACH_BIT(i, burst->live) {
        finish(packet_at(i), burst->frames[i], P4_UNLIKELY(burst->with_ticket >> i & 1) ? burst->tickets[i] : 0);
    }
}

static void process_burst(struct rte_mbuf *const frames[], unsigned count) {
    struct burst burst;
    burst.frames = frames;
    burst.live = (u32)low_ones(count);
    burst.with_ticket = 0;
    memset(burst.waiting, 0, sizeof burst.waiting);
    parse_burst(&burst, count);
    pass_stops(&burst);
    finish_burst(&burst);
}

void pipeline_process(struct rte_mbuf *const frames[], unsigned count) {
    unsigned step = P4_ONE_PACKET_AT_A_TIME ? 1 : count;
    for (unsigned done = 0; done < count; done += step)
        process_burst(frames + done, step);
}
