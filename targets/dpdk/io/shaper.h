// Chooses which of a port's queues sends next, as Linux's HTB does with one level of classes.
//
// A queue within its guaranteed rate goes before any that borrows. Among equals the lowest priority number goes first,
// and those of one priority share in proportion to their guarantees. Nothing goes past its own ceiling or the total.
#pragma once

#include "types.h"

// Tokens are bytes. A frame may go while they are not negative.
struct bucket {
    double rate; // bytes a nanosecond; 0 for none
    double tokens;
};

struct shaped_class {
    struct bucket guarantee, ceiling;
    u32 priority;
    u32 waiting_bytes; // of its first frame, or 0. The caller keeps it true
    double shares[2];  // what it has sent, by weight: within its guarantee, and borrowed
    struct shaped_class *next;
};

struct shaper {
    struct bucket total;
    struct shaped_class *classes;
    u64 filled_at;
};

struct bucket bucket_of_rate(u64 bits_a_second);
void shaper_advance(struct shaper *shaper, u64 nanoseconds);
// Charges the class whose frame goes now. With none, it gives the nanoseconds until one may, or 0 if none waits.
struct shaped_class *shaper_choose(struct shaper *shaper, u64 *wait);
