#include "hashes.h"

static u32 field_bytes(const struct hash_input *input) {
    return (input->bits + 7) / 8;
}

static u32 length(const struct hash_input *input) {
    return field_bytes(input) + input->payload_length;
}

static u8 byte_at(const struct hash_input *input, u32 index) {
    return index < field_bytes(input) ? input->bytes[index] : input->payload[index - field_bytes(input)];
}

static u16 word_at(const struct hash_input *input, u32 index) {
    return byte_at(input, index) << 8 | (index + 1 < length(input) ? byte_at(input, index + 1) : 0);
}

static u32 reflected_crc(const struct hash_input *input, u32 crc, u32 polynomial) {
    for (u32 i = 0; i < length(input); i++) {
        crc ^= byte_at(input, i);
        for (unsigned bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (polynomial & -(crc & 1));
    }
    return crc;
}

u64 hash_crc16(const struct hash_input *input) {
    return reflected_crc(input, 0, 0xa001);
}

u64 hash_crc32(const struct hash_input *input) {
    return (u32)~reflected_crc(input, UINT32_MAX, 0xedb88320);
}

u64 hash_csum16(const struct hash_input *input) {
    u64 sum = 0;
    for (u32 i = 0; i < length(input); i += 2)
        sum += word_at(input, i);
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    return (u16)~sum;
}

u64 hash_identity(const struct hash_input *input) {
    u64 value = 0;
    for (u32 i = 0; i < length(input) && i < sizeof value; i++)
        value = value << 8 | byte_at(input, i);
    return value;
}

u64 hash_xor16(const struct hash_input *input) {
    u16 value = 0;
    for (u32 i = 0; i < length(input); i += 2)
        value ^= word_at(input, i);
    return value;
}
