// P4's integers on C's: big-endian bit fields, and the operators that C leaves undefined at the edges.
// With constant offsets and widths, a field access folds to a load or two. None touches a byte outside the field.
#pragma once

#include "types.h"

#include <string.h>

#define U128(high, low) ((u128)(high) << 64 | (u128)(low))

P4_INLINE u128 low_ones(unsigned bits) {
    return bits >= 128 ? ~(u128)0 : ((u128)1 << bits) - 1;
}

// 1, 2, 4 or 8 bytes.
P4_INLINE u64 load_piece(const u8 *at, unsigned bytes) {
    u64 value = 0;
    memcpy(&value, at, bytes);
    return bytes == 8   ? __builtin_bswap64(value)
           : bytes == 4 ? __builtin_bswap32(value)
           : bytes == 2 ? __builtin_bswap16(value)
                        : value;
}

P4_INLINE void store_piece(u8 *at, unsigned bytes, u64 value) {
    value = bytes == 8   ? __builtin_bswap64(value)
            : bytes == 4 ? __builtin_bswap32(value)
            : bytes == 2 ? __builtin_bswap16(value)
                         : value;
    memcpy(at, &value, bytes);
}

// Up to 8 bytes.
P4_INLINE u64 load_bytes(const u8 *at, unsigned bytes) {
    if (bytes == 8)
        return load_piece(at, 8);
    if (bytes > 4) // two that overlap
        return load_piece(at, 4) << 8 * (bytes - 4) | load_piece(at + bytes - 4, 4);
    u64 value = bytes & 4 ? load_piece(at, 4) : 0;
    value = bytes & 2 ? value << 16 | load_piece(at + (bytes & 4), 2) : value;
    return bytes & 1 ? value << 8 | at[bytes - 1] : value;
}

P4_INLINE void store_bytes(u8 *at, unsigned bytes, u64 value) {
    if (bytes == 8)
        store_piece(at, 8, value);
    if (bytes & 4)
        store_piece(at, 4, value >> 8 * (bytes & 3));
    if (bytes & 2)
        store_piece(at + (bytes & 4), 2, value >> 8 * (bytes & 1));
    if (bytes & 1)
        at[bytes - 1] = (u8)value;
}

// A run of bits that lies within 8 bytes; an empty one reads as zero.
P4_INLINE u64 load_run(const u8 *base, unsigned offset, unsigned bits) {
    unsigned bytes = (offset % 8 + bits + 7) / 8, below = 8 * bytes - offset % 8 - bits;
    return bits ? load_bytes(base + offset / 8, bytes) >> below & (u64)low_ones(bits) : 0;
}

P4_INLINE void store_run(u8 *base, unsigned offset, unsigned bits, u64 value) {
    unsigned bytes = (offset % 8 + bits + 7) / 8, below = 8 * bytes - offset % 8 - bits;
    u64 mask = (u64)low_ones(bits) << below;
    if (!bits)
        return;
    u64 kept = bits == 8 * bytes ? 0 : load_bytes(base + offset / 8, bytes) & ~mask;
    store_bytes(base + offset / 8, bytes, kept | (value << below & mask));
}

P4_INLINE unsigned at_most(unsigned a, unsigned b) {
    return a < b ? a : b;
}

// 128 bits off a byte boundary make three runs.
P4_INLINE u128 load_bits(const u8 *base, unsigned offset, unsigned bits) {
    unsigned first = at_most(bits, 64 - offset % 8), second = at_most(bits - first, 64), third = bits - first - second;
    u128 value = (u128)load_run(base, offset, first) << second | load_run(base, offset + first, second);
    return value << third | load_run(base, offset + first + second, third);
}

P4_INLINE void store_bits(u8 *base, unsigned offset, unsigned bits, u128 value) {
    unsigned first = at_most(bits, 64 - offset % 8), second = at_most(bits - first, 64), third = bits - first - second;
    store_run(base, offset, first, (u64)(value >> (second + third)));
    store_run(base, offset + first, second, (u64)(value >> third));
    store_run(base, offset + first + second, third, (u64)value);
}

P4_INLINE i128 sign_extend(u128 value, unsigned bits) {
    return (i128)(value << (128 - bits)) >> (128 - bits);
}

P4_INLINE u128 shift_left(u128 value, u128 count) {
    return count < 128 ? value << count : 0;
}

P4_INLINE u128 shift_right(u128 value, u128 count) {
    return count < 128 ? value >> count : 0;
}

P4_INLINE i128 shift_right_signed(i128 value, u128 count) {
    return value >> (count < 127 ? count : 127);
}

P4_INLINE i128 saturate(i128 value, i128 low, i128 high) {
    return value < low ? low : value > high ? high : value;
}

P4_INLINE u128 quotient(u128 value, u128 divisor) {
    return divisor ? value / divisor : 0;
}

P4_INLINE u128 remainder_of(u128 value, u128 divisor) {
    return divisor ? value % divisor : 0;
}
