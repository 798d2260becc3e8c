// Finds a connection while other cores add and remove them. It takes the table's lock only to remove one that is over.
//
// A walk along a chain trusts nothing but hashes. It takes the guard of an end with the right hash, and compares the
// tuple then. It can be led astray by an end that moves, so a miss counts only if none has moved meanwhile.

#include "connections.h"

enum { OPENING_GUARDS = 1024 };

// A packet with no connection holds one of these, so that two cores never both open the same.
static struct { struct guard guard; } __attribute__((aligned(CACHE_LINE))) openings[OPENING_GUARDS];

static struct guard *opening_guard(const struct tuple *t) {
    u64 both_ways = (t->src_port ^ t->dst_port) | (u32)t->zone << 16;
    u64 hash = folded_product((u64)(t->src ^ t->dst) ^ connections.secrets[0], both_ways ^ connections.secrets[1]);
    return &openings[hash % OPENING_GUARDS].guard;
}

// Under the end's guard.
static bool is_live_with(u32 end, const struct tuple *t) {
    if (!connections.ends[end].used || !tuples_equal(&connections.ends[end].tuple, t))
        return false;
    if (P4_LIKELY(!connection_is_over(end)))
        return true;
    guard_take(&connections.lock);
    connection_remove(end);
    guard_give(&connections.lock);
    return false;
}

P4_INLINE u32 walk(const struct tuple *t, u32 hash) {
    u32 end = P4_ACQUIRE(connections.buckets[bucket_of_hash(hash)]);
    for (; end && P4_ACQUIRE(connections.ends[end].used); end = P4_ACQUIRE(connections.ends[end].next)) {
        if (P4_ACQUIRE(connections.ends[end].hash) != hash)
            continue;
        guard_take(guard_of(end));
        if (P4_LIKELY(is_live_with(end, t))) {
            packet_guard_give();
            packet_guard = guard_of(end);
            return end;
        }
        guard_give(guard_of(end));
    }
    return 0;
}

u32 connection_find_shared(const struct tuple *t) {
    packet_guard_give();
    u32 hash = tuple_hash(t, connections.secrets), end = walk(t, hash);
    if (P4_LIKELY(end))
        return end;
    packet_guard_take(opening_guard(t));
    for (unsigned spins = 0;; spin_once(&spins)) {
        u32 moves = P4_ACQUIRE(connections.moves);
        if (moves % 2 == 0 && ((end = walk(t, hash)) || P4_PEEK(connections.moves) == moves))
            return end;
    }
}
