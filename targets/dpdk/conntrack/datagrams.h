// Fragments that wait for the rest of their datagram. They are copies, so they hold no packet buffer.
//
// When room runs out the oldest datagram goes, since a sound one is whole within moments.
#pragma once

#include "connections.h"

#include <sys/queue.h>

struct packet;

// Cells of the program's counter `events`, as in p4src/events.p4.
enum fragment_drop {
    FRAGMENT_OVERLAP = 24,
    FRAGMENT_DUPLICATE,
    FRAGMENT_MALFORMED,
    FRAGMENT_TOO_BIG,
    FRAGMENT_TIMEOUT,
    FRAGMENT_EVICTED,
};

// As in p4src/conntrack/fragments_runtime.p4.
enum { NO_DATAGRAM, UNSOUND_FRAGMENT, FIRST_DATAGRAM };

struct fragment {
    struct fragment *next; // by offset
    u32 offset, length;    // of its data in the datagram's
    u32 header_bytes;      // before its data
    u32 named_at;          // IPv6: where the header before the fragment header names it
    u32 bytes;             // of `packet`
    u16 in_port;
    bool last;
    u8 packet[]; // from the IP header to the end of the frame
};

struct datagram {
    struct tuple key; // the ports hold the identification
    u32 number;       // NO_DATAGRAM until it is whole
    u32 received;     // bytes of data
    u32 count;
    u64 deadline;
    struct fragment *fragments;
    LIST_ENTRY(datagram) in_bucket;
    TAILQ_ENTRY(datagram) by_age;
};

// Covers all that follows.
extern struct guard datagrams_lock;

void datagrams_start(void);
void datagrams_reset(void);
void datagrams_expire(void);
void datagrams_evict_all(void);
// Copies `fragment` with `packet`, or drops it. Returns the datagram's number if that is now whole, else NO_DATAGRAM.
u32 datagram_add(const struct tuple *key, const struct fragment *fragment, const u8 *packet);
// NULL if it has gone meanwhile, and then `packet`, which has been absorbed, counts as a drop.
struct datagram *datagram_numbered(u32 number, const struct packet *packet);
void datagram_free(struct datagram *datagram);
// Frees it, and counts each of its fragments.
void datagram_drop(struct datagram *datagram, enum fragment_drop reason);
