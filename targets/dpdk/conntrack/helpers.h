// The externs of p4src/conntrack/helpers_runtime.p4. A connection with no role meets only the inline tests.
#pragma once

#include "extern_library.h"
#include "roles.h"

// Returns the announcer, whose guard the packet then holds, or 0.
u32 find_announcer(const struct tuple *tuple, u8 *nat, u128 *address, u16 *port);

P4_INLINE void ct_find_expectation(struct packet *packet P4_UNUSED, CT_TUPLE_PARAMETERS, u32 *parent, u8 *nat,
                                   u128 *address, u16 *port) {
    *address = *port = *nat = 0;
    *parent = P4_UNLIKELY(P4_PEEK(expectation_count)) ? find_announcer(&CT_TUPLE, nat, address, port) : 0;
}

void ct_read_origin(struct packet *packet, u32 end, u128 *src, u128 *dst, u16 *src_port, u16 *dst_port);

P4_INLINE void ct_settle_role(struct packet *packet P4_UNUSED, u32 end, u8 wanted, u8 *role) {
    if (P4_UNLIKELY(wanted) && role_of(end) == ROLE_NONE)
        role_give(end, wanted);
    *role = role_of(end);
}

P4_INLINE void ct_restore_acknowledgment(struct packet *packet P4_UNUSED, u8 *tcp, u32 end) {
    if (role_of(end) == ROLE_FTP && tcp)
        unskew_acknowledgments(&connections.ends[end].role->streams[~end & 1].skew, tcp);
}

void ct_help(struct packet *packet, u8 *ipv4, u8 *ipv6, u8 *tcp, u16 length, u32 end, u8 valid, u8 translating,
             u8 *outcome);
