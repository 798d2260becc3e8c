// A core's receive queues take turns, a burst each. A queue whose packets miss or search long is timed, and
// rests for a multiple of that time while others have full bursts waiting. Its own frames then wait, or are lost before
// they cost anything.
#pragma once

#include "rx_queues.h"

// Lets the queue receive, unless it must sit this turn out. Returns whether it had anything.
// Its `busy_time` grows by `weight` times what that took.
bool turns_offer(struct rx_queue *queue, unsigned weight);
// Call after each turn of all the core's queues.
void turns_end(void);
