// The externs of p4src/conntrack/store_runtime.p4. Those on every packet's way are inline.
#pragma once

#include "connections.h"
#include "extern_library.h"
#include "fragments.h"
#include "helpers.h"
#include "payload_checksums.h"

P4_INLINE void ct_prefetch_bucket(struct packet *packet P4_UNUSED, CT_TUPLE_PARAMETERS, u32 *bucket) {
    *bucket = bucket_of(&CT_TUPLE);
    __builtin_prefetch(&connections.buckets[*bucket]);
}

P4_INLINE void ct_prefetch_connection(struct packet *packet P4_UNUSED, u32 bucket) {
    u32 end = P4_PEEK(connections.buckets[bucket]);
    __builtin_prefetch(&connections.ends[end]);
    __builtin_prefetch(record_of(end), 1);
    if (has_several_cores())
        __builtin_prefetch(guard_of(end), 1);
}

P4_INLINE void ct_find(struct packet *packet, CT_TUPLE_PARAMETERS, u32 *end, u8 *nat) {
    u32 found = has_several_cores() ? connection_find_shared(&CT_TUPLE) : connection_find(&CT_TUPLE);
    connection_note_port(found, buffer_in_port(packet->frame));
    connection_note_change(found);
    *end = found;
    *nat = found ? connections.ends[found].nat : 0;
}

P4_INLINE void ct_read_opposite(struct packet *packet P4_UNUSED, u32 end, u128 *src, u128 *dst, u16 *src_port,
                                u16 *dst_port) {
    const struct tuple *opposite = &connections.ends[end ^ 1].tuple;
    *src = opposite->src;
    *dst = opposite->dst;
    *src_port = opposite->src_port;
    *dst_port = opposite->dst_port;
}

void ct_insert(struct packet *packet, CT_TUPLE_PARAMETERS, u8 flags, u128 first_address, u128 last_address,
               u16 first_port, u16 last_port, u32 *end, u8 *refusal);

P4_INLINE void ct_verify_checksums(struct packet *packet, const u8 *ipv4, const u8 *ipv6, const u8 *tcp, const u8 *udp,
                                   const u8 *icmp, u8 protocol, u16 length, u8 *right) {
    const u8 *transport = buffer_is_unfinished(packet->frame) ? NULL : tcp ? tcp : udp ? udp : icmp;
    *right = checksums_are_right(ipv4, ipv6, transport, protocol, length);
}

void ct_set_sctp_ports(struct packet *packet, u8 *sctp, u16 length, u16 src_port, u16 dst_port);
