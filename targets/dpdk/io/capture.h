// Copies of chosen frames, for `p4vs capture`. Each capture has a ring for each core, which the server
// empties in order of time. A frame that finds its ring full is counted as lost, so forwarding never waits for a
// reader.
#pragma once

#include "drops.h"

enum capture_kind { CAPTURE_IN = 1, CAPTURE_OUT = 2, CAPTURE_DROPS = 4 };
enum { MOST_CAPTURES = 4, MOST_FILTER_INSTRUCTIONS = 4096, CAPTURE_LEASE_SECONDS = 5 };

// Classic BPF, as libpcap has it.
struct filter_instruction {
    u16 code;
    u8 if_true, if_false;
    u32 constant;
};

struct capture_request {
    u32 kinds;
    u32 snap_length;
    u32 instruction_count;   // 0: every frame
    u8 ports[P4_PORT_LIMIT]; // not 0 for each that is wanted; a drop is its ingress port's
    u8 reasons[DROP_CODES];  // likewise
};

// `captured` bytes of the frame follow each.
struct capture_record {
    u64 time; // nanoseconds since 1970
    u32 length, captured;
    u16 port, in_port;
    u16 kind, reason;
};

// A forwarding core's side.

extern u32 capture_kinds;

P4_INLINE bool is_capturing(enum capture_kind kind) {
    return P4_UNLIKELY(P4_PEEK(capture_kinds) & kind);
}

struct rte_mbuf;

void capture_frames(enum capture_kind kind, u16 port, struct rte_mbuf *const frames[], unsigned count);
void capture_drop(const struct rte_mbuf *frame, enum drop_reason reason);

// The server's side, for whoever may write the tables.

// Returns NULL and sets `id`, or says why not.
const char *capture_start(const struct capture_request *request, const struct filter_instruction *filter, u32 *id);
// Takes whole records, up to `*bytes`, and renews the lease. `lost` is the total so far. False for an unknown id.
bool capture_read(u32 id, u8 *records, size_t *bytes, u64 *lost);
// No more frames go into the ring, which can still be read.
void capture_close(u32 id);
void capture_stop(u32 id);
// Stops those that nobody has read for CAPTURE_LEASE_SECONDS.
void captures_expire(void);
