// The forwarding core's part in an input.
#pragma once

#include "types.h"

// From now on the clock moves only with the frames.
void frames_start(void);
// Adds a frame to the burst, which first goes if it is full or from another port. `port` wraps round.
void frames_add(unsigned port, const u8 *data, size_t length, bool mend_checksums);
// Forwards the burst and the packet-outs that wait, and then moves the clock.
void frames_forward(u64 nanoseconds);
// Forwards what the miss queue holds for the ticket.
void frames_release(u32 ticket);
// Forgets the connections, and ends the process unless every buffer is back.
void frames_finish(void);
