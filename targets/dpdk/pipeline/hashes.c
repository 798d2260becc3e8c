#include "hashes.h"

#include <string.h>

static u32 crc16_table[256], crc32_table[256];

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

static void fill_table(u32 table[256], u32 polynomial) {
    for (u32 byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (unsigned bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (polynomial & -(table[byte] & 1));
    }
}

__attribute__((constructor)) static void fill_tables(void) {
    fill_table(crc16_table, 0xa001);
    fill_table(crc32_table, 0xedb88320);
}

static u32 reflected_crc(const struct hash_input *input, u32 crc, const u32 table[256]) {
    for (u32 i = 0; i < length(input); i++)
        crc = crc >> 8 ^ table[(u8)crc ^ byte_at(input, i)];
    return crc;
}

u64 hash_crc16(const struct hash_input *input) {
    return reflected_crc(input, 0, crc16_table);
}

u64 hash_crc32(const struct hash_input *input) {
    return (u32)~reflected_crc(input, UINT32_MAX, crc32_table);
}

static u16 fold(u64 sum) {
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    return sum;
}

// In the machine's byte order, which a ones' complement sum does not mind (RFC 1071).
static u16 swapped_sum(const u8 *bytes, u32 count) {
    u64 sum = 0;
    for (size_t i = 0; i < count / 4; i++) {
        u32 word;
        memcpy(&word, bytes + 4 * i, 4);
        sum += word;
    }
    for (u32 i = count & ~3u; i < count; i++)
        sum += bytes[i] << i % 2 * 8;
    return fold(sum);
}

u64 hash_csum16(const struct hash_input *input) {
    u16 fields = __builtin_bswap16(swapped_sum(input->bytes, field_bytes(input)));
    u16 payload = swapped_sum(input->payload, input->payload_length);
    return (u16)~fold(fields + (field_bytes(input) % 2 ? payload : __builtin_bswap16(payload)));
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
