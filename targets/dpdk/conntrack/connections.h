// The connection table: a chained hash table in which each connection has two ends, one for each direction.
//
// It holds what is fixed when a connection is made. What packets change is in the P4 program's register
// `ct_records`, of which the table heeds only the deadline.
// The arrays are sized for the most connections, and cost memory only as far as they are used. Buckets are added
// one at a time (linear hashing), so a small table stays within the TLB's reach and growth never stalls forwarding.
//
// All cores share it. A connection's guard covers its record, its role and its ends' ports. The table's lock covers
// the chains, the counts and the expectations, and adding or removing a connection needs both. A core that has the
// lock never waits for the guard of a connection that is in use. Functions here expect the lock, or that no other
// core forwards, unless they say otherwise.
#pragma once

#include "clock.h"
#include "program.h"
#include "types.h"

// As in p4src/conntrack/.
enum { CONNECTION_SLOTS = 1 << 22, RECORD_WORDS = 8, WORD_DEADLINE = 0 };
enum { TUPLE_IPV6 = 1, TUPLE_ASKS = 2, TUPLE_ANSWERS = 4 };
enum { CT_SRC_NAT = 0x40, CT_DST_NAT = 0x80, CT_NAT = CT_SRC_NAT | CT_DST_NAT };
enum refusal { NOT_REFUSED, REFUSED_TABLE_FULL, REFUSED_ZONE_FULL, REFUSED_NAT_SPENT, REFUSED_PORT_FULL };

enum { ZONES = 1 << 16, TUPLE_WORDS = 5 };

struct tuple {
    u128 src, dst;
    union {
        struct {
            u16 src_port, dst_port, zone;
            u8 protocol, kind;
        };
        u64 rest;
    };
};

// A tuple as an extern gets it.
#define CT_TUPLE_PARAMETERS u128 src, u128 dst, u16 src_port, u16 dst_port, u16 zone, u8 protocol, u8 kind
#define CT_TUPLE                                                                                                       \
    ((struct tuple){.src = src,                                                                                        \
                    .dst = dst,                                                                                        \
                    .rest = src_port | (u64)dst_port << 16 | (u64)zone << 32 | (u64)protocol << 48 | (u64)kind << 56})

// Ends are numbered twice their slot, plus 1 for the reply direction. Slot 0 stands for none.
struct end {
    struct tuple tuple;
    u32 next; // in its bucket; for an unused original end, the next free one
    u32 hash;
    u8 nat;
    bool used;
    u16 port;           // where this direction comes in. The original end's is the port of origin, and never changes.
    struct guard guard; // the original end's is the connection's
    struct role *role;  // NULL for most
} __attribute__((aligned(CACHE_LINE)));

_Static_assert(sizeof(struct end) == CACHE_LINE, "a lookup fetches one line");

struct zone {
    u32 count;
    u32 limit; // 0: the default
};

// Of the connections that were committed on a port.
struct port_share {
    u32 count;
    u32 budget; // 0: none
};

struct connections {
    u32 *buckets;
    struct end *ends;
    u64 *records;
    u64 *changed;                 // a bit for each slot, while the table is being copied; else NULL
    u64 secrets[TUPLE_WORDS + 1]; // so that no sender can aim at one bucket
    u32 bucket_count __attribute__((aligned(CACHE_LINE)));
    u32 bucket_mask; // all ones, and under twice the count
    struct guard lock __attribute__((aligned(CACHE_LINE)));
    u32 moves; // odd while ends are leaving a chain
    u32 count, limit, default_zone_limit;
    u32 ends_touched; // no end from here on was ever used
    u32 first_free;
    u32 sweep_at;
    u64 last_refusal_ms;
    bool is_loading;  // the datapath that this one replaces still decides which are over
    u16 largest_port; // as of the last refusal
    u32 displace_at;
    struct port_share ports[P4_PORT_LIMIT];
    struct zone zones[ZONES];
};

extern struct connections connections;

void connections_start(u64 *records);
void connections_reset(void);
// Frees some of those that are past their deadline.
void connections_sweep(void);
enum refusal connections_admit(u16 zone, u16 port);
// For a full table: removes an unanswered connection of the port with the most, if that has more than this one would.
bool connections_displace_for(u16 port);
// After connections_admit(). Returns the original end. The program must then give it a deadline.
u32 connection_add(const struct tuple *original, const struct tuple *reply, u8 nat, u16 port);
// The original end that connection_add() will give.
u32 connection_next(void);
// Under its guard.
void connection_remove(u32 end);
// Unless another core is at it. Returns whether it did.
bool connection_remove_if_over(u32 end);
// As connection_find(), without the lock. The packet then holds the connection's guard, or one for the tuple.
u32 connection_find_shared(const struct tuple *t);

P4_INLINE struct tuple tuple_reversed(const struct tuple *t) {
    u8 query = TUPLE_ASKS | TUPLE_ANSWERS;
    struct tuple reversed = {.src = t->dst, .dst = t->src, .rest = t->rest};
    reversed.src_port = t->dst_port;
    reversed.dst_port = t->src_port;
    reversed.kind ^= t->kind & query ? query : 0;
    return reversed;
}

P4_INLINE bool tuples_equal(const struct tuple *a, const struct tuple *b) {
    return a->rest == b->rest && a->src == b->src && a->dst == b->dst;
}

P4_INLINE u64 folded_product(u64 a, u64 b) {
    u128 product = (u128)a * b;
    return (u64)product ^ (u64)(product >> 64);
}

P4_INLINE u64 tuple_hash(const struct tuple *t, const u64 secrets[TUPLE_WORDS + 1]) {
    u64 addresses = folded_product((u64)t->src ^ secrets[0], (u64)t->dst ^ secrets[1]);
    if (t->kind & TUPLE_IPV6)
        addresses ^= folded_product((u64)(t->src >> 64) ^ secrets[2], (u64)(t->dst >> 64) ^ secrets[3]);
    return folded_product(addresses ^ secrets[4], t->rest ^ secrets[5]);
}

// A bucket that is not there yet is still part of the one that it will be split from.
P4_INLINE u32 bucket_of_hash(u32 hash) {
    u32 mask = P4_ACQUIRE(connections.bucket_mask), bucket = hash & mask;
    return bucket & mask >> (bucket >= P4_ACQUIRE(connections.bucket_count));
}

P4_INLINE u32 bucket_of(const struct tuple *t) {
    return bucket_of_hash(tuple_hash(t, connections.secrets));
}

P4_INLINE u64 *record_of(u32 end) {
    return &connections.records[end / 2 * RECORD_WORDS];
}

P4_INLINE struct guard *guard_of(u32 end) {
    return &connections.ends[end & ~1u].guard;
}

P4_INLINE void connection_note_change(u32 end) {
    if (P4_UNLIKELY(connections.changed))
        __atomic_fetch_or(&connections.changed[end / 2 / 64], 1ull << end / 2 % 64, __ATOMIC_RELAXED);
}

// The port on which it was committed.
P4_INLINE u16 connection_origin(u32 end) {
    return connections.ends[end & ~1u].port;
}

// A reply end has the port of origin until a reply comes from elsewhere. A packet that NAT has translated finds the
// reply end too, but comes from the port of origin.
P4_INLINE void connection_note_port(u32 end, u16 port) {
    if (end & 1 && P4_UNLIKELY(connections.ends[end].port != port) && port != connection_origin(end))
        P4_POKE(connections.ends[end].port, port);
}

// Without its guard, only a hint.
P4_INLINE bool connection_is_over(u32 end) {
    return P4_PEEK(record_of(end)[WORD_DEADLINE]) <= clock_microseconds();
}

// The newest end with this tuple, or 0. It frees a connection that it finds to be over.
P4_INLINE u32 connection_find(const struct tuple *t) {
    const u32 *bucket = &connections.buckets[bucket_of(t)];
    for (u32 end = *bucket; end;) {
        const struct end *candidate = &connections.ends[end];
        if (!tuples_equal(&candidate->tuple, t)) {
            end = candidate->next;
        } else if (P4_UNLIKELY(connection_is_over(end)) && connection_remove_if_over(end)) {
            end = *bucket;
        } else {
            return end;
        }
    }
    return 0;
}
