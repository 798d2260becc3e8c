// Checksums over a whole packet, which the P4 program cannot reach. Sums are kept in wire order.
#pragma once

#include "types.h"

#include <netinet/in.h>
#include <string.h>

// Adding 32-bit words into 64 bits needs no carries, so the compiler can use vectors.
P4_INLINE u64 sum_of(const u8 *bytes, u32 length) {
    u64 sum = 0;
    for (u32 i = 0; i < length / 4; i++) {
        u32 word;
        memcpy(&word, bytes + 4 * i, 4);
        sum += word;
    }
    const u8 *tail = bytes + (length & ~3u);
    if (length & 2)
        sum += tail[0] | tail[1] << 8;
    return length & 1 ? sum + tail[length & 2] : sum;
}

P4_INLINE bool sum_is_right(u64 sum) {
    return sum % 0xffff == 0 && sum != 0;
}

// One of `ipv4` and `ipv6` is NULL. `transport` is a TCP, UDP or ICMP header with `length` bytes from it on, or NULL.
P4_INLINE bool checksums_are_right(const u8 *ipv4, const u8 *ipv6, const u8 *transport, u8 protocol, u16 length) {
    if (ipv4) {
        u32 option_bytes = (ipv4[0] & 0xf) * 4 - 20;
        if (!sum_is_right(sum_of(ipv4, 20) + (P4_UNLIKELY(option_bytes) ? sum_of(ipv4 + 20, option_bytes) : 0)))
            return false;
    }
    if (!transport || (ipv4 && protocol == IPPROTO_UDP && !(transport[6] | transport[7])))
        return true;
    u64 pseudo_header = htons(protocol) + htons(length) + (ipv4 ? sum_of(ipv4 + 12, 8) : sum_of(ipv6 + 8, 32));
    return sum_is_right(sum_of(transport, length) + (protocol == IPPROTO_ICMP ? 0 : pseudo_header));
}
