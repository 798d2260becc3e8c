// A packet from its arrival to its end, through as many passes of the P4 program as that takes.
//
// A burst goes pass by pass. In lockstep, if order could show, each frame runs alone instead, depth first,
// and a miss stops everything until the controller has answered.
// Each core has its own contexts and queues, and a packet stays on the core that received it.
#pragma once

#include "drops.h"

enum { INSTANCE_RECIRCULATED = 4, INSTANCE_REPLICATED = 5, INSTANCE_RESUBMITTED = 6 };
enum { EVERY_FIELD_LIST = UINT16_MAX };
enum { FATE_ABSORBED = DROP_CODES };

// The start of a context, whose rest is the engine's (engine.h).
struct packet {
    struct rte_mbuf *frame;
    struct rte_mbuf *as_received; // a copy, while ingress could resubmit it; else NULL
    struct packet *next;          // in whichever queue has it
    u32 ticket;                   // for its upcall to carry; else 0
    u32 next_replica;             // of `group`
    u32 most_bytes;               // what truncate() left
    u16 field_list;               // 1 + the list to preserve, once the program has asked for another pass
    u16 group;                    // while it is being replicated
    u8 start;                     // an `enum engine_start`, while it waits for its turn
    u8 instance_type;             // of the next pass
    u8 held_at;                   // the stop at which the miss queue took it
    u8 depth;                     // passes so far
    u8 origin;                    // which frame of the burst it stems from
    u8 fate;                      // if the program drops it: 0, FATE_ABSORBED, or the reason
};

struct packet_queue {
    struct packet *first, *last;
};

P4_INLINE void packet_queue_add(struct packet_queue *queue, struct packet *packet) {
    packet->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = packet;
    queue->last = packet;
}

// NULL if it is empty.
P4_INLINE struct packet *packet_queue_take(struct packet_queue *queue) {
    struct packet *packet = queue->first;
    if (packet)
        queue->first = packet->next;
    return packet;
}

// In lockstep, each frame sees all that earlier ones caused, and nothing of later ones.
void passes_init(bool lockstep);
// For each core's thread.
void passes_use_own(void);
// How many frames share a burst.
unsigned passes_burst_size(void);
// Takes up to P4_BURST frames, each in one segment with its ingress port in `port`, and queues what comes
// out on the ports.
void passes_receive(struct rte_mbuf *const frames[], unsigned count);
// Takes packets that the miss queue held.
void passes_resume(struct packet_queue held);
// Runs what a library has sent from outside a pass. Returns whether there was any.
bool passes_run_waiting(void);

// For an engine.

// One core's.
struct passes {
    struct packet **pool, **free_packets; // a stack and its top, so that the same few stay in the cache
    struct packet_queue waiting;
    unsigned waiting_count, kept_count;
    u16 made[P4_BURST + 1]; // by origin
} __attribute__((aligned(CORES_APART)));

extern P4_PER_THREAD struct passes *own_passes;

// For a packet whose frame has gone elsewhere.
P4_INLINE void packet_end(struct packet *packet) {
    *own_passes->free_packets++ = packet;
}

P4_INLINE void packet_truncate(struct packet *packet, u32 bytes) {
    packet->most_bytes = bytes < packet->most_bytes ? bytes : packet->most_bytes;
}

// A library that knows the reason better has named it already.
P4_INLINE void packet_name_drop(struct packet *packet, u64 event) {
    if (!packet->fate || packet->fate >= DROP_FIRST_EVENT)
        packet->fate = drop_of_event(event);
}

// Each ends it, counts it and frees its frame.
void packet_drop(struct packet *packet, enum drop_reason reason);
void packet_drop_for_program(struct packet *packet);
// Takes a packet with replicas still to make, if each must finish before the next starts. Returns whether it did.
bool packet_defer_replicas(struct packet *packet);
// With a frame of its own. NULL if there is no buffer or context left.
struct packet *packet_clone(const struct packet *packet);
// Takes a packet whose `field_list` is set to the parser again.
void packet_pass_again(struct packet *packet, u8 instance_type);
// Likewise, as recirculated, after finishing its offloads.
void packet_recirculate_finished(struct packet *packet);

// For a library.

// The program is about to drop the packet only because the library has taken its content over.
P4_INLINE void packet_absorb(struct packet *packet) {
    packet->fate = FATE_ABSORBED;
}

// For content that was absorbed, and is now lost.
P4_INLINE void count_absorbed_drop(u16 in_port, enum drop_reason reason) {
    P4_ADD(own_books()->absorbed, -1);
    count_drop(in_port, reason);
}

// A copy of the frame and the metadata, which is the caller's until it sends or discards it. The caller may
// change or replace the frame. NULL if too many are kept already.
struct packet *packet_keep(const struct packet *packet);
// To the parser, after the present pass, as if recirculated with every field list.
void packet_send_again(struct packet *kept);
void packet_discard(struct packet *kept);
