// The vocabulary of lowered_objects.h, which compiler-ext generates.
#pragma once

#pragma GCC diagnostic ignored "-Wtype-limits"

#include "buffer.h"
#include "clock.h"
#include "externs.h"
#include "hashes.h"
#include "program_types.h"

#define LOWERED_CALL_PARAMETERS struct packet *packet P4_UNUSED, struct lowered_metadata *meta P4_UNUSED

struct lowered_table {
    const char *name;
    void (*pack_key)(const struct lowered_metadata *meta, p4_word *key);
    const u64 *hold_mask; // NULL without @p4vs_hold_by
    bool meters_packets, meters_bytes;
};

P4_INLINE u8 *header_bytes_of(const struct packet *packet, unsigned header) {
    return stages_header(stage_of(packet), header);
}

P4_INLINE void add_payload(struct hash_input *input, const struct packet *packet) {
    input->payload = stages_payload(stage_of(packet));
    input->payload_length = buffer_data(packet->frame) + packet->frame->data_len - input->payload;
}
