// Holds a flow's later packets while its first is with the controller.
//
// So a flow costs one upcall, and stays in order. The upcall carries a ticket; the packet-out that
// returns it releases the held packets, which look the table up again. A flow is known by a hash alone: two
// flows that collide only wait for each other. The queue is bounded, and shared among the ports as shares.h says.
// It drops and counts past a port's share.
// Each core holds its own packets, within limits that count all cores'. Functions are for a core unless they say so.
#pragma once

#include "passes.h"
#include "program.h"

extern P4_PER_THREAD unsigned miss_queue_flows;
extern P4_PER_THREAD u16 miss_queue_flows_by_port[P4_PORT_LIMIT];
extern bool miss_queue_in_lockstep;

// In lockstep all packets count as one flow and never time out, so each sees all that earlier ones caused.
void miss_queue_init(bool lockstep);
// From any thread. Packets are held only for a controller that has promised to return tickets.
void miss_queue_enable(bool enabled);
bool miss_queue_is_enabled(void);
unsigned miss_queue_core_of(u32 ticket);

P4_INLINE bool miss_queue_is_empty(void) {
    return miss_queue_flows == 0;
}

// Whether a packet that hits may have to wait. It never does for another port's.
P4_INLINE bool miss_queue_may_hold(u16 in_port) {
    return miss_queue_in_lockstep ? miss_queue_flows : miss_queue_flows_by_port[in_port];
}

// Returns true if it took the packet. Otherwise the packet may have gained a ticket.
bool miss_queue_take(u32 flow, struct packet *packet, bool missed);
// Both ignore a ticket that is 0 or no longer current. The first gives the caller what the ticket held.
struct packet_queue miss_queue_release(u32 ticket);
void miss_queue_abandon(u32 ticket);
// Drops what has waited too long, and lets go what waits for a controller that has gone.
// Cheap enough for every turn of the forwarding loop.
void miss_queue_expire(void);

// In lockstep: the capture time of the packet that is with the controller.
u64 miss_queue_paused_time(void);
