// Every dropped packet, by the port that it came in by and by its reason. docs/drops.md explains the names.
// Each core counts its own. The thread that relays packet-ins counts the two reasons that say so, as the first core's.
#pragma once

#include "program.h"

enum drop_reason {
    DROP_MISS_QUEUE_FULL,
    DROP_MISS_TIMEOUT,
    DROP_CPU_QUEUE_FULL,
    DROP_CONTROLLER_NOT_READING, // the relay's
    DROP_NO_CONTROLLER,          // the relay's
    DROP_NO_BUFFER,
    DROP_NO_HEADROOM,
    DROP_NO_MULTICAST_GROUP,
    DROP_NO_PORT,
    DROP_RECIRCULATION_LIMIT,
    DROP_RECIRCULATION_QUEUE_FULL,
    DROP_TX_QUEUE_FULL,
    DROP_TX_OVER_MTU,
    DROP_TX_LINK_DOWN,
    DROP_TX_ERROR,
    DROP_CT_PORT_FULL,
    DROP_LOOP_LIMIT,
    DROP_EGRESS_QUEUE_FULL,
    DROP_PROGRAM, // it gave no reason. Those before this are the runtime's own
    DROP_REASON_COUNT,
    // The program's own reasons follow, one for each cell of its counter `events`.
    DROP_FIRST_EVENT = 64,
    DROP_CODES = 192,
};

extern const char *const drop_names[DROP_REASON_COUNT];
extern u64 drop_counts[MOST_CORES][P4_PORT_LIMIT][DROP_CODES];

// What makes packets, or ends them without a drop. With the ports' counts and the drops, these balance.
struct books {
    u64 segments; // beyond the first, of frames that their sender left to be cut
    u64 pieces;   // likewise, but cut after the port counted them as one
    u64 dequeued; // from egress queues, which have counted them as sent
    u64 copies;   // replicas beyond the first
    u64 remade;   // by a library
    u64 absorbed; // by a library, less those that it dropped later
    u64 released; // packet-outs that the program ended at once: they only return a ticket
    u64 held;     // now
    u64 backlog;  // frames that wait for a shared transmit queue now
};

extern struct core_books { struct books books; } __attribute__((aligned(CORES_APART))) books_by_core[MOST_CORES];

P4_INLINE struct books *own_books(void) {
    return &books_by_core[this_core].books;
}

// Of all cores.
struct books books_total(void);
u64 drops_total(u16 in_port, unsigned reason);

P4_INLINE enum drop_reason drop_of_event(u64 event) {
    return event < DROP_CODES - DROP_FIRST_EVENT ? (enum drop_reason)(DROP_FIRST_EVENT + event) : DROP_PROGRAM;
}

// For a packet whose frame is not at hand. `in_port` is as buffer_in_port() gives it.
P4_INLINE void count_drop(u16 in_port, enum drop_reason reason) {
    P4_ADD(drop_counts[this_core][in_port][reason], 1);
}

struct rte_mbuf;

// Counts the frame and shows it to captures. drop() also frees it.
void note_drop(const struct rte_mbuf *frame, enum drop_reason reason);
void drop(struct rte_mbuf *frame, enum drop_reason reason);
