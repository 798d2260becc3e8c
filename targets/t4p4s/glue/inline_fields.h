// Inline forms of the functions by which t4p4s's generated code reaches a field. Give it to `-include`.
//
// t4p4s's own build a description of the field at each access, which is most of a packet's time, and no
// compiler inlines them. These do the same for the fields that lowering makes. Without them the switch is
// only slower.
#pragma once

#include "dpdk_lib.h"
#include "lowered_metadata.h"

// Never compiled by itself, so t4p4s's definition of the same function may follow it.
#define ONLY_INLINE extern inline __attribute__((gnu_inline, always_inline))

typedef uint32_t unaligned_word __attribute__((aligned(1)));

ONLY_INLINE srcdst_t src_pkt(packet_descriptor_t *pd) {
    return (srcdst_t){.srcdst_type = SRCDST_PKT, .pd = pd};
}

ONLY_INLINE bool is_header_valid(header_instance_e header, packet_descriptor_t *pd) {
    return pd->headers[header].pointer != NULL;
}

ONLY_INLINE bool is_lowered_word(field_instance_e field) {
    return field >= LOWERED_FIRST_FIELD && field <= LOWERED_LAST_FIELD;
}

ONLY_INLINE uint8_t *start_of(packet_descriptor_t *pd, const fld_info_t *info) {
    return (uint8_t *)pd->headers[info->header_instance].pointer + info->byte_offset;
}

// A header field lies within four bytes. These are the bytes, and how many of their bits follow it.
struct field_span {
    uint8_t *at;
    int bytes, bits_after;
    uint32_t mask, content;
};

ONLY_INLINE struct field_span span_of(packet_descriptor_t *pd, const fld_info_t *info) {
    struct field_span span = {.at = start_of(pd, info), .bytes = (info->bit_offset + info->size + 7) / 8};
    span.bits_after = 8 * span.bytes - info->bit_offset - info->size;
    span.mask = UINT32_MAX >> (32 - info->size) << span.bits_after;
    for (int i = 0; i < span.bytes; i++)
        span.content = span.content << 8 | span.at[i];
    return span;
}

ONLY_INLINE uint32_t GET32_def(srcdst_t source, field_instance_e field, uint32_t if_invalid) {
    const fld_info_t *info = &fld_infos[field];
    if (is_lowered_word(field))
        return *(unaligned_word *)start_of(source.pd, info);
    if (!is_header_valid(info->header_instance, source.pd))
        return if_invalid;
    if (info->header_instance == HDR(all_metadatas))
        return GET32(source, field);
    struct field_span span = span_of(source.pd, info);
    return (span.content & span.mask) >> span.bits_after;
}

ONLY_INLINE void set_fld(packet_descriptor_t *pd, field_instance_e field, uint32_t value) {
    const fld_info_t *info = &fld_infos[field];
    if (is_lowered_word(field)) {
        *(unaligned_word *)start_of(pd, info) = value;
    } else if (info->header_instance == HDR(all_metadatas)) {
        MODIFY(dst_pkt(pd), field, src_32(value), ENDIAN_KEEP);
    } else {
        struct field_span span = span_of(pd, info);
        uint32_t content = (span.content & ~span.mask) | (value << span.bits_after & span.mask);
        for (int i = span.bytes; i-- > 0; content >>= 8)
            span.at[i] = (uint8_t)content;
    }
}
