// The externs of p4src/conntrack/fragments_runtime.p4. The parser has checked each packet's lengths against its frame.
#pragma once

#include "extern_library.h"

void ct_hold_fragment(struct packet *packet, u8 *ipv4, u8 *ipv6, u16 zone, u32 *datagram);
// `packet` is the fragment that completed the datagram, and all of it goes that fragment's way.
void ct_send_whole(struct packet *packet, u8 *ipv4, u8 *ipv6, u32 datagram);
// `packet` is the whole. Each fragment keeps its own IP headers, and takes the whole's addresses and data.
void ct_send_fragments(struct packet *packet, u8 *ipv4, u8 *ipv6, u32 datagram);
