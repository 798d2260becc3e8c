// A packet on its way through the P4 program.
//
// An extracted header stays where it is in the frame. One that the program makes lives in the packet's
// scratch space until the deparser. An invalid header keeps its values, as on bmv2, and starts as zero.
// Where the program cannot tell (the header is not in P4_KEPT_HEADERS), it is always zero.
#pragma once

#include "bits.h"
#include "passes.h"
#include "program_types.h"

struct p4_packet {
    struct packet common;
    header_set valid;   // a bit for each header
    header_set placed;  // kept headers that have bytes, valid or not
    bool headers_moved; // the frame no longer reads as the deparser would write it
    u32 length;
    u8 *frame;
    u8 *payload;
    struct p4_metadata meta;
    // Of the rest, a copy takes only what is in use.
    u8 *headers[P4_HEADER_COUNT + 1];
    u32 varbit_header_bytes[P4_HEADER_COUNT + 1];
    p4_word built_key[P4_BUILT_KEY_WORDS];
    u8 scratch[P4_SCRATCH_BYTES];
} __attribute__((aligned(64)));

// P4_HEADER_COUNT stands for a header that does not exist, such as one past the end of a stack.
P4_INLINE header_set header_bit(unsigned header) {
    return header < P4_HEADER_COUNT ? (header_set)1 << header : 0;
}

P4_INLINE bool header_valid(const struct p4_packet *p, unsigned header) {
    return p->valid & header_bit(header);
}

P4_INLINE bool header_is_kept(unsigned header) {
    return P4_KEPT_HEADERS & header_bit(header);
}

P4_INLINE void headers_forget(struct p4_packet *p) {
    p->valid = 0;
    if (P4_KEPT_HEADERS)
        P4_RESET(p->placed, 0);
}

P4_INLINE bool header_is_placed(const struct p4_packet *p, unsigned header) {
    return (header_is_kept(header) ? p->placed : p->valid) & header_bit(header);
}

P4_INLINE bool header_has_varbit(unsigned header) {
    return p4_headers[header].max_bytes != p4_headers[header].fixed_bytes;
}

P4_INLINE u32 header_bytes(const struct p4_packet *p, unsigned header) {
    return header_has_varbit(header) ? p->varbit_header_bytes[header] : p4_headers[header].fixed_bytes;
}

P4_INLINE u128 header_read(const struct p4_packet *p, unsigned header, unsigned offset, unsigned bits) {
    return header_is_placed(p, header) ? load_bits(p->headers[header], offset, bits) : 0;
}

P4_INLINE void header_write(struct p4_packet *p, unsigned header, unsigned offset, unsigned bits, u128 value) {
    if (header_is_kept(header) && !header_is_placed(p, header)) {
        const struct p4_header_info *info = &p4_headers[header];
        p->headers[header] = memset(p->scratch + info->scratch_offset, 0, info->fixed_bytes);
        p->varbit_header_bytes[header] = info->fixed_bytes;
        p->placed |= header_bit(header);
    }
    if (header_is_placed(p, header))
        store_bits(p->headers[header], offset, bits, value);
}

P4_INLINE void header_place(struct p4_packet *p, unsigned header, u8 *at, u32 bytes) {
    if (p->valid & p4_headers[header].union_siblings) {
        p->valid &= ~p4_headers[header].union_siblings;
        p->headers_moved = true;
    }
    p->valid |= header_bit(header);
    p->placed |= P4_KEPT_HEADERS & header_bit(header);
    p->headers[header] = at;
    if (header_has_varbit(header))
        p->varbit_header_bytes[header] = bytes;
}

P4_INLINE u8 *header_place_in_scratch(struct p4_packet *p, unsigned header, u32 bytes) {
    header_place(p, header, p->scratch + p4_headers[header].scratch_offset, bytes);
    p->headers_moved = true;
    return p->headers[header];
}

P4_INLINE void header_add(struct p4_packet *p, unsigned header) {
    u32 bytes = p4_headers[header].fixed_bytes;
    if (!header_valid(p, header))
        memset(header_place_in_scratch(p, header, bytes), 0, bytes);
}

P4_INLINE void header_remove(struct p4_packet *p, unsigned header) {
    p->headers_moved |= header_valid(p, header);
    p->valid &= ~header_bit(header);
}

static inline void header_copy(struct p4_packet *p, unsigned to, unsigned from) {
    if (!header_valid(p, from)) {
        header_remove(p, to);
    } else if (to != from && to != P4_HEADER_COUNT) {
        u32 bytes = header_bytes(p, from);
        memcpy(header_place_in_scratch(p, to, bytes), p->headers[from], bytes);
    }
}

P4_INLINE u8 *header_data(const struct p4_packet *p, unsigned header) {
    return header_valid(p, header) ? p->headers[header] : NULL;
}

struct stack {
    unsigned id;
    unsigned first_header;
    unsigned size;
};

P4_INLINE unsigned stack_element(unsigned first_header, unsigned size, u128 index) {
    return index < size ? first_header + (unsigned)index : P4_HEADER_COUNT;
}

static inline void stack_push(struct p4_packet *p, struct stack stack, u64 count) {
    for (unsigned i = stack.size; i-- > 0;)
        header_copy(p, stack.first_header + i, stack_element(stack.first_header, stack.size, i - count));
    p->meta.stack_depth[stack.id] = at_most(p->meta.stack_depth[stack.id] + count, stack.size);
}

static inline void stack_pop(struct p4_packet *p, struct stack stack, u64 count) {
    for (unsigned i = 0; i < stack.size; i++)
        header_copy(p, stack.first_header + i, stack_element(stack.first_header, stack.size, i + count));
    p->meta.stack_depth[stack.id] -= at_most(count, p->meta.stack_depth[stack.id]);
}

static inline void stack_copy(struct p4_packet *p, struct stack to, struct stack from) {
    for (unsigned i = 0; i < to.size; i++)
        header_copy(p, to.first_header + i, from.first_header + i);
    p->meta.stack_depth[to.id] = p->meta.stack_depth[from.id];
}

// Makes `copy` the same packet, over `frame`, which already holds the same bytes.
static inline void packet_copy(struct p4_packet *copy, const struct p4_packet *p, u8 *frame) {
    memcpy(&copy->valid, &p->valid, offsetof(struct p4_packet, headers) - offsetof(struct p4_packet, valid));
    copy->frame = frame;
    copy->payload = frame + (p->payload - p->frame);
    for (header_set rest = p->valid | p->placed; rest; rest &= rest - 1) {
        unsigned header = (u64)rest ? __builtin_ctzll(rest) : 64 + __builtin_ctzll((u128)rest >> 64);
        unsigned offset = p4_headers[header].scratch_offset;
        if (header_has_varbit(header))
            copy->varbit_header_bytes[header] = p->varbit_header_bytes[header];
        if (p->headers[header] == p->scratch + offset)
            copy->headers[header] = memcpy(copy->scratch + offset, p->headers[header], header_bytes(p, header));
        else
            copy->headers[header] = frame + (p->headers[header] - p->frame);
    }
}

// Writes the valid headers as the deparser orders them, and returns their length.
static inline u32 packet_emit(const struct p4_packet *p, u8 out[P4_EMITTED_BYTES]) {
    static const u8 order[] = {P4_EMITTED_HEADERS};
    u32 length = 0;
#pragma GCC unroll 128
    for (unsigned i = 0; i < sizeof order; i++)
        if (header_valid(p, order[i])) {
            memcpy(out + length, p->headers[order[i]], header_bytes(p, order[i]));
            length += header_bytes(p, order[i]);
        }
    return length;
}
