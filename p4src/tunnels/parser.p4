// Reads the outer headers of a frame from the underlay, and of the inner frame just enough to see a nested tunnel.
// What the flags mean is the controller's matter: here they only give lengths.

parser UnderlayParser(packet_in packet, inout headers_t hdr, inout metadata_t meta, in bit<32> length) {
    bit<32> remaining;  // after the IP header, without padding
    bit<32> header_bytes;

    state start {
        transition select(length >= 14) {
            true: parse_ethernet;
            default: truncated;
        }
    }

    state parse_ethernet {
        packet.extract(hdr.outer_ethernet);
        remaining = length - 14;
        transition select(hdr.outer_ethernet.eth_type) {
            ETH_TYPE_IPV4: check_ipv4;
            ETH_TYPE_IPV6: check_ipv6;
            ETH_TYPE_ARP: accept;
            default: foreign;
        }
    }

    // IP

    state check_ipv4 {
        transition select(remaining >= 20) {
            true: parse_ipv4;
            default: truncated;
        }
    }

    state parse_ipv4 {
        packet.extract(hdr.outer_ipv4);
        transition select(hdr.outer_ipv4.version == 4 && hdr.outer_ipv4.ihl == 5 &&
                          hdr.outer_ipv4.total_length >= 20) {
            true: check_ipv4_length;
            default: bad_header;
        }
    }

    state check_ipv4_length {
        transition select((bit<32>)hdr.outer_ipv4.total_length <= remaining) {
            true: check_ipv4_fragment;
            default: truncated;
        }
    }

    state check_ipv4_fragment {
        transition select(hdr.outer_ipv4.more_fragments == 0 && hdr.outer_ipv4.fragment_offset == 0) {
            true: choose_over_ipv4;
            default: fragment;
        }
    }

    state choose_over_ipv4 {
        remaining = (bit<32>)hdr.outer_ipv4.total_length - 20;
        transition select(hdr.outer_ipv4.protocol) {
            PROTO_UDP: check_udp;
            PROTO_GRE: check_gre;
            PROTO_ICMP: accept;
            default: foreign;
        }
    }

    state check_ipv6 {
        transition select(remaining >= 40) {
            true: parse_ipv6;
            default: truncated;
        }
    }

    state parse_ipv6 {
        packet.extract(hdr.outer_ipv6);
        transition select(hdr.outer_ipv6.version) {
            6: check_ipv6_length;
            default: bad_header;
        }
    }

    state check_ipv6_length {
        transition select((bit<32>)hdr.outer_ipv6.payload_length + 40 <= remaining) {
            true: choose_over_ipv6;
            default: truncated;
        }
    }

    state choose_over_ipv6 {
        remaining = (bit<32>)hdr.outer_ipv6.payload_length;
        transition select(hdr.outer_ipv6.next_header) {
            PROTO_UDP: check_udp;
            PROTO_GRE: check_gre;
            PROTO_ICMPV6: accept;
            PROTO_FRAGMENT: fragment;
            default: foreign;
        }
    }

    // VXLAN and Geneve

    state check_udp {
        transition select(remaining >= 16) {
            true: parse_udp;
            default: truncated;
        }
    }

    state parse_udp {
        packet.extract(hdr.outer_udp);
        packet.extract(hdr.tunnel);
        packet.extract(hdr.tunnel_key);
        header_bytes = 16;
        transition select(hdr.outer_udp.dst_port, (bit<32>)hdr.outer_udp.length == remaining) {
            (0, _): foreign;
            (_, true): choose_over_udp;
            default: truncated;
        }
    }

    // Either may be on any UDP port, but no valid VXLAN header reads as Geneve's.
    state choose_over_udp {
        transition select(hdr.tunnel.payload == ETHERNET_PAYLOAD && hdr.tunnel.flags & GENEVE_VERSION == 0) {
            true: check_options;
            default: check_inner;
        }
    }

    state check_options {
        header_bytes = header_bytes + ((bit<32>)hdr.tunnel.flags[13:8] << 2);
        transition select(header_bytes <= remaining) {
            true: choose_options128;
            default: bad_options;
        }
    }

#define OPTIONAL(name, flag, next) \
    state choose_##name { \
        transition select(hdr.tunnel.flags & (flag)) { \
            0: next; \
            default: parse_##name; \
        } \
    } \
    state parse_##name { \
        packet.extract(hdr.name); \
        transition next; \
    }

    OPTIONAL(options128, OPTIONS_OF(128), choose_options64)
    OPTIONAL(options64, OPTIONS_OF(64), choose_options32)
    OPTIONAL(options32, OPTIONS_OF(32), choose_options16)
    OPTIONAL(options16, OPTIONS_OF(16), choose_options8)
    OPTIONAL(options8, OPTIONS_OF(8), choose_options4)
    OPTIONAL(options4, OPTIONS_OF(4), check_inner)

    // GRE

    state check_gre {
        transition select(remaining >= 16) {  // its longest header, which is shorter than any whole packet
            true: parse_gre;
            default: truncated;
        }
    }

    state parse_gre {
        packet.extract(hdr.tunnel);
        header_bytes = 1 + (bit<32>)hdr.tunnel.flags[15:15] + (bit<32>)hdr.tunnel.flags[13:13];
        header_bytes = (header_bytes + (bit<32>)hdr.tunnel.flags[12:12]) << 2;
        transition choose_gre_checksum;
    }

    OPTIONAL(gre_checksum, GRE_HAS_CHECKSUM, choose_tunnel_key)
    OPTIONAL(tunnel_key, GRE_HAS_KEY, choose_gre_sequence)
    OPTIONAL(gre_sequence, GRE_HAS_SEQUENCE, check_inner)

    // The inner frame

    state check_inner {
        transition select(header_bytes + 14 <= remaining) {
            true: parse_inner;
            default: truncated;
        }
    }

    state parse_inner {
        packet.extract(hdr.ethernet);
        remaining = remaining - header_bytes - 14;
        transition select(hdr.ethernet.eth_type, remaining >= 20 + 8, remaining >= 40 + 8) {
            (ETH_TYPE_IPV4, true, _): parse_inner_ipv4;
            (ETH_TYPE_IPV6, _, true): parse_inner_ipv6;
            default: accept;
        }
    }

    state parse_inner_ipv4 {
        packet.extract(hdr.ipv4);
        transition select(hdr.ipv4.ihl, hdr.ipv4.fragment_offset, hdr.ipv4.protocol) {
            (5, 0, PROTO_UDP): parse_inner_udp;
            default: accept;
        }
    }

    state parse_inner_ipv6 {
        packet.extract(hdr.ipv6);
        transition select(hdr.ipv6.next_header) {
            PROTO_UDP: parse_inner_udp;
            default: accept;
        }
    }

    state parse_inner_udp {
        packet.extract(hdr.udp);
        transition accept;
    }

    // Faults

#define FAULT(name, event) \
    state name { \
        meta.tunnel.fault = (bit<8>)event; \
        transition accept; \
    }

    FAULT(foreign, EVENT_UNDERLAY_NOT_FOR_US)
    FAULT(truncated, EVENT_TUNNEL_TRUNCATED)
    FAULT(bad_header, EVENT_TUNNEL_BAD_HEADER)
    FAULT(bad_options, EVENT_GENEVE_BAD_OPTION_LENGTH)
    FAULT(fragment, EVENT_TUNNEL_FRAGMENT)
}
