// Rewriting a TCP stream's text changes its length, so its sender and its receiver count its bytes differently.
#pragma once

#include "types.h"

enum { TCP_BYTES = 20, TCP_SEQUENCE_AT = 4, TCP_ACKNOWLEDGMENT_AT = 8, TCP_FLAGS_AT = 13, TCP_CHECKSUM_AT = 16 };
enum { SKEW_STEPS = 8 };

// Of one direction. The latest steps are kept, for segments that are sent again.
struct skew {
    u32 count;
    u32 before_steps;
    struct skew_step {
        u32 from;  // as the sender counts
        u32 total; // what the receiver has got more than was sent, modulo 2^32
    } steps[SKEW_STEPS];
};

P4_INLINE u32 tcp_header_bytes(const u8 *tcp) {
    return (tcp[12] >> 4) * 4;
}

// The text that ends at `end` has grown. Noting it again changes nothing.
void skew_note(struct skew *skew, u32 end, int growth);
// These keep the checksum right. The first is for the sender's segments, and the second for the receiver's.
void skew_sequence(const struct skew *skew, u8 *tcp);
void unskew_acknowledgments(const struct skew *skew, u8 *tcp);
