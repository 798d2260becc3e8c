// A two-rate three-colour marker (RFC 2698), as v1model has it.
//
// A meter is a pointer, NULL until it is configured. The server replaces it whole, and forwarding cores
// spend its tokens under its guard.
#pragma once

#include "guard.h"

enum p4_colour { P4_GREEN, P4_YELLOW, P4_RED };

// A token is a billionth of a packet or a byte, so a bucket gains `rate` of them in a nanosecond.
enum { TOKENS_A_UNIT = 1000000000 };

struct p4_bucket {
    u64 rate, burst;
    u128 spent;
};

struct p4_meter {
    struct p4_bucket committed, peak;
    u64 last_used;
    struct guard guard;
};

// Returns whether the bucket had the units, which it then loses.
P4_INLINE bool p4_bucket_take(struct p4_bucket *bucket, u32 units) {
    u128 spent = bucket->spent + (u64)units * TOKENS_A_UNIT;
    if (spent > (u128)bucket->burst * TOKENS_A_UNIT)
        return false;
    bucket->spent = spent;
    return true;
}

P4_INLINE void p4_bucket_fill(struct p4_bucket *bucket, u64 nanoseconds) {
    u128 gained = (u128)bucket->rate * nanoseconds;
    bucket->spent = gained < bucket->spent ? bucket->spent - gained : 0;
}

static inline enum p4_colour p4_meter_execute(struct p4_meter *const *cell, u32 units, u64 now) {
    struct p4_meter *meter = P4_ACQUIRE(*cell);
    if (!meter)
        return P4_GREEN;
    guard_take(&meter->guard);
    if (now > meter->last_used) { // another core's clock may be ahead
        p4_bucket_fill(&meter->peak, now - meter->last_used);
        p4_bucket_fill(&meter->committed, now - meter->last_used);
        meter->last_used = now;
    }
    enum p4_colour colour = P4_RED;
    if (p4_bucket_take(&meter->peak, units))
        colour = p4_bucket_take(&meter->committed, units) ? P4_GREEN : P4_YELLOW;
    guard_give(&meter->guard);
    return colour;
}
