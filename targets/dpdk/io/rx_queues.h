// Which core reads each receive queue.
//
// A new queue goes to the core with the fewest, among those on its device's NUMA node if there are any. A queue moves
// when ports have gone and left the counts uneven, or when its core is crowded and another has room. Only the core
// that has a queue gives it away, at a moment when that keeps its flows in order.
#pragma once

#include "port.h"

struct rx_queue {
    struct port *port; // NULL while no port has it
    unsigned index;
    unsigned core, wanted_core;
    u64 rests_until, timed_until; // turns.c
    u64 busy_time;                // nanoseconds ever, with several cores
    u64 time_seen, load;          // the last balancing's
} __attribute__((aligned(CACHE_LINE)));

// In the order of the ports.
extern struct rx_queue *rx_queues[];
extern unsigned rx_queue_count;

// While forwarding is paused, after any change to the ports.
void rx_queues_place(void);
// For one core at a time. Weighs the work of the last so many nanoseconds, and returns whether any queue is to move.
bool rx_queues_balance(u64 nanoseconds);

// From any thread.

// The core of the port's first queue, or 0.
unsigned rx_queues_home(u16 port);
// How many of the port's the core has.
unsigned rx_queues_read_by(unsigned core, u16 port);
