// A core's receive queues take turns, a burst each. A queue whose packets miss or search long owes the time,
// and sits out turns while others have frames waiting. Its own frames then wait, or are lost before they cost
// anything. With time to spare, nothing is owed.
#pragma once

#include "rx_queues.h"

// Lets the queue receive, unless it must sit this turn out. Returns whether it had anything.
bool turns_offer(struct rx_queue *queue);
// Call after each turn of all the core's queues.
void turns_end(void);
