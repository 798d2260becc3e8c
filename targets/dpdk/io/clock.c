#include "clock.h"

#include <rte_cycles.h>

P4_PER_THREAD struct clock_reading clock_reading;

static bool by_captures, started;
static u64 origin;     // in cycles, or in a capture's nanoseconds
static u64 skipped;    // nanoseconds
static u64 captured;   // the reading, for a thread that has paused forwarding
static u64 cycle_time; // in 2^-32 ns

void clock_init(bool follows_captures) {
    by_captures = follows_captures;
    origin = rte_get_timer_cycles();
    cycle_time = ((u64)NANOSECONDS_A_SECOND << 32) / rte_get_timer_hz();
}

static void advance(u64 reading) {
    if (reading > clock_now())
        clock_reading = (struct clock_reading){reading, reading / 1000 & ((1ull << 48) - 1)};
}

void clock_tick(void) {
    advance(by_captures ? captured : skipped + ((u128)(rte_get_timer_cycles() - origin) * cycle_time >> 32));
}

void clock_skip_to(u64 nanoseconds) {
    clock_tick();
    skipped += nanoseconds > clock_now() ? nanoseconds - clock_now() : 0;
    clock_tick();
}

void clock_note_capture(u64 frame_time) {
    if (!by_captures)
        return;
    if (!started)
        origin = frame_time;
    started = true;
    advance(frame_time > origin ? frame_time - origin : 0);
    captured = clock_now();
}
