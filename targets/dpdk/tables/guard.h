// A guard is a spin lock of one word, for state that packets on several cores read and then write. It is held for
// some tens of instructions, and never across a burst. With one core nothing is ever taken.
#pragma once

#include "cores.h"

struct guard {
    u32 is_taken;
};

void guard_wait(struct guard *guard);
// For a loop that waits for another core, which may need this very CPU. `spins` starts at 0.
void spin_once(unsigned *spins);

P4_INLINE bool guard_try(struct guard *guard) {
    return !has_several_cores() || !__atomic_exchange_n(&guard->is_taken, 1, __ATOMIC_ACQUIRE);
}

P4_INLINE void guard_take(struct guard *guard) {
    if (P4_UNLIKELY(!guard_try(guard)))
        guard_wait(guard);
}

P4_INLINE void guard_give(struct guard *guard) {
    if (has_several_cores())
        P4_PUBLISH(guard->is_taken, 0);
}

// The one that the packet in hand holds, or NULL. Generated code gives it up once the program is past the registers.
extern P4_PER_THREAD struct guard *packet_guard;

P4_INLINE void packet_guard_give(void) {
    if (P4_UNLIKELY(packet_guard)) {
        P4_PUBLISH(packet_guard->is_taken, 0);
        packet_guard = NULL;
    }
}

// In place of the one that it held. Only with several cores.
P4_INLINE void packet_guard_take(struct guard *guard) {
    if (packet_guard != guard) {
        packet_guard_give();
        guard_take(packet_guard = guard);
    }
}

// Of a row of registers. Rows may share one.
struct row_guard {
    struct guard guard;
    u64 latest; // the timestamp of the last packet that held it
} __attribute__((aligned(CACHE_LINE)));

enum { ROW_GUARDS = 1024 };

extern struct row_guard row_guards[ROW_GUARDS];

// Each core has a clock of its own, so a packet's `timestamp`, unless NULL, is first brought up to the row's.
P4_INLINE void packet_guard_row(unsigned group, u64 row, u64 *timestamp) {
    if (!has_several_cores())
        return;
    struct row_guard *guard = &row_guards[(row + 389 * group) % ROW_GUARDS];
    packet_guard_take(&guard->guard);
    if (timestamp)
        *timestamp = guard->latest = *timestamp > guard->latest ? *timestamp : guard->latest;
}
