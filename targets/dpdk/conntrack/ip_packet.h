// An IP packet inside a frame, and sending a changed one round again in its place.
#pragma once

#include "extern_library.h"

enum { IPV4_BYTES = 20, IPV6_BYTES = 40 };
enum { LONGEST_RESENT_FRAME = UINT16_MAX - RTE_PKTMBUF_HEADROOM };

struct ip_packet {
    u8 *start;
    bool ipv6;
};

// From the program's two headers, of which one is NULL.
P4_INLINE struct ip_packet ip_packet_of(u8 *ipv4, u8 *ipv6) {
    return (struct ip_packet){ipv4 ? ipv4 : ipv6, !ipv4};
}

P4_INLINE u16 wire16(const u8 *at) {
    return at[0] << 8 | at[1];
}

P4_INLINE u32 wire32(const u8 *at) {
    return (u32)wire16(at) << 16 | wire16(at + 2);
}

P4_INLINE void set_wire16(u8 *at, u16 value) {
    at[0] = value >> 8;
    at[1] = value;
}

P4_INLINE void set_wire32(u8 *at, u32 value) {
    set_wire16(at, value >> 16);
    set_wire16(at + 2, value);
}

P4_INLINE u32 ip_address_bytes(struct ip_packet ip) {
    return ip.ipv6 ? 16 : 4;
}

// The source, which the destination follows.
P4_INLINE u8 *ip_addresses(struct ip_packet ip) {
    return ip.start + (ip.ipv6 ? 8 : 12);
}

// With its headers.
P4_INLINE u32 ip_length(struct ip_packet ip) {
    return ip.ipv6 ? IPV6_BYTES + wire16(ip.start + 4) : wire16(ip.start + 2);
}

P4_INLINE u32 link_bytes(const struct packet *packet, struct ip_packet ip) {
    return ip.start - buffer_data(packet->frame);
}

// An address of 4 or 16 bytes, as a tuple has it.
u128 address_from_wire(const u8 *at, u32 bytes);
// Also renews an IPv4 header's checksum, so it comes after any other change to the header.
void ip_set_length(struct ip_packet ip, u32 length);
void set_checksum(u8 *field, u64 sum_of_the_rest);
// A kept packet with the metadata and link header of `packet`, and then `length` bytes at `*room` for the caller
// to fill. NULL, and counted as a drop, if there is no buffer.
struct packet *packet_in_place_of(const struct packet *packet, struct ip_packet ip, u32 length, struct ip_packet *room);
