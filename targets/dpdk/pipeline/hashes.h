// v1model's hash algorithms, over fields in a row and perhaps the payload.
#pragma once

#include "bits.h"

struct hash_input {
    u8 *bytes; // zeroed, and large enough for what is appended
    u32 bits;
    const u8 *payload;
    u32 payload_length;
};

P4_INLINE void hash_input_append(struct hash_input *input, u128 value, unsigned bits) {
    store_bits(input->bytes, input->bits, bits, value);
    input->bits += bits;
}

u64 hash_crc16(const struct hash_input *input);
u64 hash_crc32(const struct hash_input *input);
u64 hash_csum16(const struct hash_input *input);
u64 hash_identity(const struct hash_input *input);
u64 hash_xor16(const struct hash_input *input);
