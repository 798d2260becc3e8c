// The two bounded queues between the forwarding cores and the P4Runtime server.
//
// A packet-out goes to the core that gave its ticket, or else to the one that reads the port that it names.
#pragma once

#include "drops.h"

struct rte_mbuf;

void cpu_port_init(void);

// A forwarding core's side.

// Takes the frame, of which the first `header_bytes` are for the controller. Returns false if the queue was full.
bool cpu_port_send(struct rte_mbuf *frame, u32 ticket, u32 header_bytes);
void cpu_port_flush(void);
// Forwards a burst of packet-outs, then the packets that their tickets release. Returns whether there were any.
bool cpu_port_receive(void);
// An eventfd, readable when the core has a packet-out to forward, or is woken.
int cpu_port_doorbell(unsigned core);
// From any thread.
void cpu_port_wake_all(void);

// The server's side. Frames start with the program's packet_in or packet_out header.

typedef void packet_in_handler(void *context, const u8 *frame, u32 length, u32 ticket, bool more_follow);
// Waits up to `timeout_ms` for packet-ins, and hands over a batch of them. For one thread.
void cpu_port_take_packet_ins(int timeout_ms, packet_in_handler *handler, void *context);
// For a handler that could not pass its packet on.
void cpu_port_count_unsent(enum drop_reason reason);

enum packet_out_result { PACKET_OUT_QUEUED, PACKET_OUT_TRY_AGAIN, PACKET_OUT_TOO_LONG };
// One for port 0 with no ticket, as a fence is, also stays behind the bursts that other cores have begun.
enum packet_out_result cpu_port_packet_out(const u8 *frame, u32 length, u32 ticket, u16 in_port);
