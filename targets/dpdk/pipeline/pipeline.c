// The engine for our back end's code. A burst goes through one stage at a time.

#include "outputs.h"
#include "program_code.h"
#include "trains.h"

const size_t engine_packet_bytes = sizeof(struct p4_packet);

struct burst {
    struct packet *const *packets;
    u32 live;                       // packets that the miss queue has not taken
    u32 waiting[P4_STOP_COUNT + 1]; // by stop, from 1
    const p4_word *keys[P4_BURST];
};

P4_INLINE struct p4_packet *context_of(struct packet *packet) {
    return (struct p4_packet *)packet;
}

// Offloads are put off only for p4vs's own program and those made from it, which are known by two of their fields.
#if defined P4_USES_m_key_pkt_len && defined P4_USES_m_tunnel_end_id
enum { UNDERLAY_PORT = 509 }; // the program verifies the checksums of what comes from there

bool engine_takes_unfinished(u16 port) {
    return port != UNDERLAY_PORT;
}

// Rules that test a large segment's length see that of its first piece. The tables read the key in place, after a stop.
P4_INLINE void show_length_on_the_wire(struct p4_packet *p) {
    const struct unfinished *work = buffer_unfinished(p->common.frame);
    if (buffer_is_unfinished(p->common.frame) && work->segment_bytes)
        p->meta.m_key_pkt_len -= work->ip_bytes - work->payload - work->segment_bytes;
}

// A tunnel's headers have the frame's length and its checksum.
P4_INLINE bool engine_next_pass_needs_finished(struct packet *packet) {
    return context_of(packet)->meta.m_tunnel_end_id;
}
#else
bool engine_takes_unfinished(u16 port P4_UNUSED) {
    return false;
}

P4_INLINE void show_length_on_the_wire(struct p4_packet *p P4_UNUSED) {}

P4_INLINE bool engine_next_pass_needs_finished(struct packet *packet P4_UNUSED) {
    return true;
}
#endif

// Notes where the packet's key is, if it waits at a stop.
P4_INLINE void note_key(struct burst *burst, const struct p4_packet *p, unsigned i, unsigned stop) {
    burst->keys[i] = P4_KEY_IS_BUILT(stop) ? p->built_key : (const p4_word *)&p->meta;
}

P4_INLINE bool parse(struct p4_packet *restrict p, const struct rte_mbuf *frame, enum engine_start start,
                     bool as_usual) {
    const u16 port = frame->port, length = frame->data_len;
    u8 *const data = buffer_data(frame);
    if (start == START_NEW) {
        p4_clear_metadata(p, 0);
        p->meta.ingress_port = port;
    } else {
        p4_clear_metadata(p, p->common.field_list);
        p->meta.instance_type = p->common.instance_type;
    }
    p->meta.packet_length = p->length = length;
#ifdef P4_USES_ingress_global_timestamp
    p->meta.ingress_global_timestamp = clock_microseconds();
#endif
    P4_RESET(p->headers_moved, false);
    p->frame = data;
    return p4_parse(p, as_usual);
}

// False if it was to be a usual packet, or one of the train, and is not. It can then begin anew.
P4_INLINE bool begin(struct p4_packet *restrict p, enum engine_start start, bool as_usual, const struct train *train) {
    struct rte_mbuf *frame = p->common.frame;
    struct rte_mbuf *as_received = P4_RESUBMITS && !as_usual ? buffer_copy(frame) : NULL;
    buffer_fence(frame);
    if (train ? !is_of_train(train, frame) : !parse(p, frame, start, as_usual))
        return false;
    if (train)
        take_after_model(p, train->model, buffer_data(frame));
    before_ingress(&p->common, P4_RESUBMITS && as_usual ? buffer_copy(frame) : as_received);
    if (as_usual) {
        p->valid &= P4_USUAL_HEADERS;
        p4_assume_usual(p);
    }
    p4_verify_checksums(p);
    return true;
}

// A packet that hits must wait too if an earlier one of its flow is with the controller.
// Returns the packets that go on.
static u32 hold_behind_misses(struct burst *burst, unsigned stop, u32 waiting, u32 missed) {
    P4_FOR_EACH_BIT(i, waiting) {
        if (!(missed >> i & 1) && !miss_queue_may_hold(buffer_in_port(burst->packets[i]->frame)))
            continue;
        u32 flow = hash_words_masked(burst->keys[i], p4_stops[stop].hold_mask, p4_stops[stop].key_words);
        burst->packets[i]->held_at = stop;
        if (miss_queue_take(flow, burst->packets[i], missed >> i & 1))
            burst->live &= ~(1u << i);
    }
    return waiting & burst->live;
}

P4_INLINE void pass_stop(struct burst *burst, unsigned stop) {
    const bool has_table = p4_stops[stop].has_table;
    struct p4_table *table = &p4_tables[p4_stops[stop].table];
    const struct p4_entry *found[P4_BURST];
    u32 waiting = burst->waiting[stop];
    if (!waiting)
        return;
    u32 missed = has_table ? p4_table_lookup_burst(table, burst->keys, waiting, found) : 0;
    if (p4_stops[stop].hold_mask && P4_UNLIKELY(missed || !miss_queue_is_empty())) {
        waiting = hold_behind_misses(burst, stop, waiting, missed);
        p4_table_uncount(table, ~waiting);
    }
    struct packet *const *packets = burst->packets;
    P4_FOR_EACH_BIT(i, waiting) {
        unsigned reached = p4_ingress(context_of(packets[i]), stop, has_table ? found[i] : NULL);
        if (reached != P4_DONE) {
            burst->waiting[reached] |= 1u << i;
            note_key(burst, context_of(packets[i]), i, reached);
        }
    }
}

P4_INLINE bool engine_egress(struct packet *packet, u16 port P4_UNUSED, const struct replica *replica) {
    struct p4_packet *restrict p = context_of(packet);
#ifdef P4_USES_egress_port
    p->meta.egress_port = port;
#endif
    p->meta.egress_spec = 0;
    p->meta.egress_rid = replica ? replica->instance : p->meta.egress_rid;
#ifdef P4_USES_instance_type
    p->meta.instance_type = replica ? INSTANCE_REPLICATED : 0;
#endif
#ifdef P4_USES_egress_global_timestamp
    p->meta.egress_global_timestamp = clock_microseconds();
#endif
    p4_egress(p);
    return p->meta.egress_spec != P4_DROP_PORT;
}

static bool rewrite_headers(const struct p4_packet *p, struct rte_mbuf *frame) {
    u8 headers[P4_EMITTED_BYTES];
    int length = packet_emit(p, headers), growth = length - (int)(p->payload - p->frame);
    if (growth > frame->data_off && !make_headroom(frame, growth))
        return false;
    frame->data_off -= growth;
    frame->pkt_len = frame->data_len += growth;
    memcpy(buffer_data(frame), headers, length);
    return true;
}

P4_INLINE bool engine_deparse(struct packet *packet) {
    struct p4_packet *restrict p = context_of(packet);
    p4_update_checksums(p);
    buffer_unfence(p->common.frame);
    return !p->headers_moved || rewrite_headers(p, p->common.frame);
}

void engine_copy(struct packet *to, const struct packet *from) {
    packet_copy(context_of(to), (const struct p4_packet *)from, buffer_data(to->frame));
}

// Each stage is a function of its own, which gives it all the registers and a line in a profile.
#define STAGE static __attribute__((noinline))

enum { CONTEXTS_AHEAD = 2 };

// Receiving a burst pushes much of the contexts out of the nearest cache. Intel's stores then fetch their lines one
// at a time, while on AMD's processors, which alone have SSE4a, this only costs.
P4_INLINE void prefetch_context(const struct p4_packet *p P4_UNUSED) {
#ifndef __SSE4A__
#pragma GCC unroll 32
    for (unsigned at = CACHE_LINE; at <= offsetof(struct p4_packet, meta.zeroed_so_far); at += CACHE_LINE)
        __builtin_prefetch((const u8 *)p + at, 1);
#pragma GCC unroll 8
    for (u64 usual = (u64)P4_USUAL_HEADERS; usual; usual &= usual - 1)
        __builtin_prefetch(&p->headers[__builtin_ctzll(usual)], 1);
#endif
}

P4_INLINE u32 from_packet(unsigned i) {
    return UINT64_MAX << i;
}

// Returns the first packet that it has not parsed.
P4_INLINE unsigned parse_range(struct burst *restrict burst, unsigned first, unsigned end, enum engine_start start,
                               bool as_usual, const struct train *train) {
    struct packet *const *packets = burst->packets;
    size_t i = first;
    unsigned stop = P4_DONE; // packets mostly come in runs that reach the same one
    for (; i < end; i++) {
        struct p4_packet *p = context_of(packets[i]);
        if (start == START_NEW)
            prefetch_context(context_of(packets[i + CONTEXTS_AHEAD < end ? i + CONTEXTS_AHEAD : i]));
        if (P4_UNLIKELY(!begin(p, start, as_usual, train)))
            break;
        unsigned reached = p4_ingress(p, 0, NULL);
        show_length_on_the_wire(p);
        note_key(burst, p, i, reached);
        if (P4_UNLIKELY(reached != stop)) {
            burst->waiting[stop] &= ~from_packet(i);
            burst->waiting[stop = reached] |= from_packet(i);
        }
    }
    burst->waiting[stop] &= ~from_packet(i);
    return i;
}

// With few ways through the parser left, the C compiler knows most of the metadata, and drops what depends on it.
STAGE unsigned parse_usual(struct burst *restrict burst, unsigned first, unsigned end) {
    return parse_range(burst, first, end, START_NEW, true, NULL);
}

STAGE unsigned parse_any(struct burst *restrict burst, unsigned first, unsigned end) {
    return parse_range(burst, first, end, START_NEW, false, NULL);
}

STAGE unsigned parse_train(struct burst *restrict burst, unsigned end) {
    const struct rte_mbuf *first = burst->packets[0]->frame;
    struct p4_packet model;
    struct train train;
    model.placed = model.headers_moved = 0;
    model.meta = (struct p4_metadata){0};
    if (!parse(&model, first, START_NEW, true) || !train_init(&train, &model, first->port))
        return 0;
    return parse_range(burst, 0, end, START_NEW, true, &train);
}

// When an attempt fails at its very first packet, the rest are taken to be unusual too.
static void parse_new(struct burst *burst, unsigned count) {
    struct packet *const *packets = burst->packets;
    bool is_train =
        P4_USUAL_HEADERS && count >= SHORTEST_TRAIN && may_be_a_train(packets[0]->frame, packets[count - 1]->frame);
    for (unsigned next = is_train ? parse_train(burst, count) : 0; next < count;) {
        unsigned unusual = P4_USUAL_HEADERS ? parse_usual(burst, next, count) : next;
        next = unusual == count ? count : parse_any(burst, unusual, unusual == next ? count : unusual + 1);
    }
}

STAGE void parse_again(struct burst *restrict burst, unsigned count) {
    parse_range(burst, 0, count, START_AGAIN, false, NULL);
}

static void return_to_hold(struct burst *burst, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        note_key(burst, context_of(burst->packets[i]), i, burst->packets[i]->held_at);
        burst->waiting[burst->packets[i]->held_at] |= 1u << i;
    }
}

STAGE void pass_stops(struct burst *restrict burst) {
#pragma GCC unroll 16
    for (unsigned stop = 1; stop <= P4_STOP_COUNT; stop++)
        pass_stop(burst, stop);
}

STAGE void finish_burst(const struct burst *restrict burst) {
    struct packet *const *packets = burst->packets;
    u32 ticket = 0;
    P4_FOR_EACH_BIT(i, burst->live) {
        struct p4_packet *p = context_of(packets[i]);
        after_ingress(&p->common, p->meta.mcast_grp, p->meta.egress_spec, &ticket);
    }
}

void engine_run(struct packet *const packets[], unsigned count, enum engine_start start) {
    struct burst burst;
    burst.packets = packets;
    burst.live = (u32)low_ones(count);
    memset(burst.waiting, 0, sizeof burst.waiting);
    if (start == START_HELD)
        return_to_hold(&burst, count);
    else if (start == START_NEW)
        parse_new(&burst, count);
    else
        parse_again(&burst, count);
    pass_stops(&burst);
    finish_burst(&burst);
    late_counts_settle();
}
