// All that is known of a connection, in a form that does not depend on the build. _conntrack/packed.py reads it too.
#pragma once

#include "roles.h"

enum { PACKED_VERSION = 1 };

struct packed_connection {
    u32 slot; // where it was; a transfer alone heeds this
    u8 nat, role, expectation_count;
    u8 flags;
    u16 ports[2];
    u32 unused;
    struct tuple directions[2];
    u64 record[RECORD_WORDS]; // with the microseconds left in place of the deadline
    // With a role, a `struct packed_role` follows.
};

enum {
    PACKED_GONE = 1,   // the slot is free, and nothing else is set
    PACKED_SHARES = 2, // another of the same import has one of its tuples
};

struct packed_role {
    struct tuple parent;
    struct packed_stream {
        u32 step_count, before_steps, steps[SKEW_STEPS][2];
        u32 mid_line_count, mid_line[2], unused;
    } streams[2];
    struct packed_expectation {
        u64 microseconds_left;
        u16 direction, own_port, port, unused;
    } expected[]; // newest first
};

enum {
    LONGEST_PACKED = sizeof(struct packed_connection) + sizeof(struct packed_role) +
                     MOST_OF_A_PARENT * sizeof(struct packed_expectation)
};

// Takes a connection's original end, and returns where the next may be written. `to` is aligned for words.
u8 *connection_pack(u32 end, u8 *to);
// The length of the one at the start of these bytes, or 0 if it is cut short or unsound.
size_t packed_length(const struct packed_connection *packed, size_t available);
// Adds it, whatever the limits, and returns its original end.
u32 connection_unpack(const struct packed_connection *packed);
// For one that has the same tuples, and no role before or after.
void connection_refresh(u32 end, const struct packed_connection *packed);
