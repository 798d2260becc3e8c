// The vocabulary of program_code.h, which compiler-ext generates.
#pragma once

// P4 may compare what its types already decide, and a node need not be the target of a jump.
#pragma GCC diagnostic ignored "-Wtype-limits"
#pragma GCC diagnostic ignored "-Wtautological-compare"
#pragma GCC diagnostic ignored "-Wunused-label"

#include "clock.h"
#include "hashes.h"
#include "late_counts.h"
#include "packet.h"
#include "table_lookup.h"
#include "varbit.h"

#define P4_FUNCTION P4_INLINE
#define P4_PACKET struct p4_packet *restrict p P4_UNUSED
#define P4_RESUMED_FROM unsigned stop P4_UNUSED, const struct p4_entry *entry P4_UNUSED
#define P4_ACTION_PARAMETERS P4_PACKET, struct p4_locals *local P4_UNUSED, const void *data P4_UNUSED

enum { P4_CONTINUE, P4_EXIT };
enum { P4_DONE = 0, PARSER_LOOP_LIMIT = 1 << 16 };

// For the parser, which has `cursor`, the bytes `left`, `as_usual` and the label `parsed`.

#define UNUSUAL()                                                                                                      \
    do {                                                                                                               \
        if (as_usual)                                                                                                  \
            return false;                                                                                              \
    } while (0)

// After an error the packet still goes to ingress.
#define REQUIRE(condition, error)                                                                                      \
    do {                                                                                                               \
        if (P4_UNLIKELY(!(condition))) {                                                                               \
            UNUSUAL();                                                                                                 \
            p->meta.parser_error = (error);                                                                            \
            goto parsed;                                                                                               \
        }                                                                                                              \
    } while (0)

#define EXTRACT(header, bytes)                                                                                         \
    do {                                                                                                               \
        REQUIRE(left >= (bytes), ERROR_PacketTooShort);                                                                \
        header_place(p, header, cursor, bytes);                                                                        \
        cursor += (bytes), left -= (bytes);                                                                            \
    } while (0)

#define REQUIRE_BITS(fixed_bytes, bits)                                                                                \
    do {                                                                                                               \
        REQUIRE((bits) % 8 == 0, ERROR_ParserInvalidArgument);                                                         \
        REQUIRE((fixed_bytes) + (bits) / 8 <= left, ERROR_PacketTooShort);                                             \
    } while (0)

#define EXTRACT_VARBIT(header, bits)                                                                                   \
    do {                                                                                                               \
        REQUIRE_BITS(p4_headers[header].fixed_bytes, bits);                                                            \
        u32 bytes_ = p4_headers[header].fixed_bytes + (bits) / 8;                                                      \
        REQUIRE(bytes_ <= p4_headers[header].max_bytes, ERROR_HeaderTooShort);                                         \
        EXTRACT(header, bytes_);                                                                                       \
    } while (0)

#define ADVANCE(bits)                                                                                                  \
    do {                                                                                                               \
        REQUIRE_BITS(0, bits);                                                                                         \
        u32 bytes_ = (bits) / 8;                                                                                       \
        cursor += bytes_, left -= bytes_;                                                                              \
        p->headers_moved = true;                                                                                       \
    } while (0)

P4_INLINE void mark_to_drop(struct p4_packet *p) {
    p->meta.egress_spec = P4_DROP_PORT;
    p->meta.mcast_grp = 0;
}

// Zeroes what must start as zero, but for the bits that `kept` has. That is a constant, so this is a few stores.
P4_INLINE void metadata_keep_only(struct p4_packet *p, const struct p4_metadata *kept) {
    typedef u64 P4_ALIASED piece __attribute__((vector_size(32)));
#pragma GCC unroll 256
    for (unsigned i = 0; i * sizeof(piece) < offsetof(struct p4_metadata, zeroed_so_far); i++)
        ((piece *)&p->meta)[i] &= ((const piece *)kept)[i];
}

// Only where the input is whole bytes so far.
P4_INLINE void hash_input_append_bytes(struct hash_input *input, const u8 *bytes, unsigned count) {
    memcpy(input->bytes + input->bits / 8, bytes, count);
    input->bits += 8 * count;
}

static inline void hash_input_append_varbit(struct hash_input *input, const struct p4_packet *p, struct varbit field) {
    for (u32 i = 0; header_valid(p, field.header) && i < varbit_bytes(p, field.header); i++)
        hash_input_append(input, varbit_data(p, field)[i], 8);
}

P4_INLINE void hash_input_add_payload(struct hash_input *input, const struct p4_packet *p) {
    input->payload = p->payload;
    input->payload_length = p->frame + p->length - p->payload;
}
