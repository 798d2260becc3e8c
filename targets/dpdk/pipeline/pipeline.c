// The engine for our back end's code. A burst goes through one stage at a time.

#include "outputs.h"
#include "program_code.h"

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

P4_INLINE void begin(struct p4_packet *restrict p, enum engine_start start) {
    struct rte_mbuf *frame = p->common.frame;
    if (start == START_NEW) {
        p4_clear_metadata(p, 0);
        p->meta.ingress_port = frame->port;
    } else {
        p4_clear_metadata(p, p->common.field_list);
        p->meta.instance_type = p->common.instance_type;
    }
    before_parser(&p->common);
    buffer_fence(frame);
    p->meta.packet_length = p->length = frame->data_len;
#ifdef P4_USES_ingress_global_timestamp
    p->meta.ingress_global_timestamp = clock_microseconds();
#endif
    p->headers_moved = false;
    p->frame = buffer_data(frame);
    p4_parse(p);
    p4_verify_checksums(p);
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
    u32 arrived[P4_STOP_COUNT + 1] = {0};
    P4_FOR_EACH_BIT(i, waiting) {
        run_ingress(burst, arrived, context_of(burst->packets[i]), i, stop, has_table ? found[i] : NULL);
    }
    add_arrivals(burst, arrived);
}

P4_INLINE bool engine_egress(struct packet *packet, u16 port, const struct replica *replica) {
    struct p4_packet *restrict p = context_of(packet);
    p->meta.egress_port = port;
    p->meta.egress_spec = 0;
    p->meta.egress_rid = replica ? replica->instance : p->meta.egress_rid;
    p->meta.instance_type = replica ? INSTANCE_REPLICATED : 0;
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

// Receiving a burst pushes much of the contexts out of the nearest cache, and stores fetch their lines one at a time.
P4_INLINE void prefetch_context(const struct p4_packet *p, unsigned first_header, unsigned last_header) {
#pragma GCC unroll 32
    for (unsigned at = CACHE_LINE; at <= offsetof(struct p4_packet, meta.zeroed_so_far); at += CACHE_LINE)
        __builtin_prefetch((const u8 *)p + at, 1);
    __builtin_prefetch(&p->headers[first_header], 1);
    __builtin_prefetch(&p->headers[(first_header + 3 * last_header) / 4], 1);
    __builtin_prefetch(&p->headers[last_header], 1);
}

P4_INLINE void parse_burst(struct burst *restrict burst, unsigned count, enum engine_start start) {
    u32 arrived[P4_STOP_COUNT + 1] = {0};
    struct packet *const *packets = burst->packets;
    u64 flags = 0;
    // The headers of the last packet that had this context are a good guess at the next ones'.
    u64 usual = count ? (u64)context_of(packets[0])->valid : 0;
    unsigned first = usual ? __builtin_ctzll(usual) : 0, last = 63 - __builtin_clzll(usual | 1);
    for (unsigned i = 0; i < count; i++) {
        struct p4_packet *p = context_of(packets[i]);
        if (start == START_NEW)
            prefetch_context(context_of(packets[i + CONTEXTS_AHEAD < count ? i + CONTEXTS_AHEAD : i]), first, last);
        flags |= p->common.frame->ol_flags;
        begin(p, start);
        run_ingress(burst, arrived, p, i, 0, NULL);
    }
    for (unsigned i = 0; P4_UNLIKELY(flags & BUFFER_UNFINISHED) && i < count; i++)
        show_length_on_the_wire(context_of(packets[i]));
    add_arrivals(burst, arrived);
}

// A new packet's metadata is known to be zero, so the C compiler drops whatever depends on it.
STAGE void parse_new(struct burst *restrict burst, unsigned count) {
    parse_burst(burst, count, START_NEW);
}

STAGE void parse_again(struct burst *restrict burst, unsigned count) {
    parse_burst(burst, count, START_AGAIN);
}

static void return_to_hold(struct burst *burst, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        burst->keys[i] = context_of(burst->packets[i])->key;
        burst->waiting[burst->packets[i]->held_at] |= 1u << i;
    }
}

STAGE void pass_stops(struct burst *restrict burst) {
#pragma GCC unroll 16
    for (unsigned stop = 1; stop <= P4_STOP_COUNT; stop++)
        pass_stop(burst, stop);
}

STAGE void finish_burst(const struct burst *restrict burst) {
    P4_FOR_EACH_BIT(i, burst->live) {
        struct p4_packet *p = context_of(burst->packets[i]);
        after_ingress(&p->common, p->meta.mcast_grp, p->meta.egress_spec);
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
