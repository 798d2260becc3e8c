// The time that packets see: nanoseconds since the start. It never goes back, and stands still during a burst.
// Each core has its own reading, so one may be a burst behind another.
#pragma once

#include "cores.h"

enum { NANOSECONDS_A_SECOND = 1000000000 };

extern P4_PER_THREAD struct clock_reading { u64 nanoseconds, microseconds; } clock_reading;

P4_INLINE u64 clock_now(void) {
    return clock_reading.nanoseconds;
}

// As v1model's timestamps have it.
P4_INLINE u64 clock_microseconds(void) {
    return clock_reading.microseconds;
}

// A clock that follows captures starts at their first frame, and moves only with them.
void clock_init(bool follows_captures);
void clock_tick(void);
// While forwarding is paused: takes up the time of the datapath that this one replaces, so that what it stored stays
// true.
void clock_skip_to(u64 nanoseconds);
void clock_note_capture(u64 frame_time);
