// Fills the flow key as Open vSwitch does, for short and malformed frames too:
// where a header is unsound the key stops, and the frame is still forwarded.

parser FlowKeyParser(packet_in packet, out headers_t hdr, inout metadata_t meta,
                     inout standard_metadata_t standard_metadata) {
    // Bytes not yet parsed; after an IP header, those of its payload, without padding.
    bit<32> remaining;
    bit<32> header_bytes;
    bit<8> next_protocol;
    bit<8> fragment;
    bit<8> extensions;
    bit<32> extension;
    bit<64> llc_snap;

    state start {
        remaining = standard_metadata.packet_length;
        meta.key.in_port = (bit<16>)standard_metadata.ingress_port;
        transition select(standard_metadata.ingress_port) {
            CPU_PORT: parse_packet_out;
            default: check_ethernet;
        }
    }

    state parse_packet_out {
        packet.extract(hdr.packet_out);
        remaining = remaining - PACKET_OUT_BYTES;
        meta.key.in_port = hdr.packet_out.port;
        transition check_ethernet;
    }

    // Link layer

    state check_ethernet {
        transition select(remaining >= 14) {
            true: parse_ethernet;
            default: accept;
        }
    }

    state parse_ethernet {
        packet.extract(hdr.ethernet);
        remaining = remaining - 14;
        meta.key.eth_dst = hdr.ethernet.dst;
        meta.key.eth_src = hdr.ethernet.src;
        meta.key.eth_type = hdr.ethernet.eth_type;
        transition select(hdr.ethernet.eth_type) {
            ETH_TYPE_IPV4: check_ipv4;
            ETH_TYPE_8021Q: check_vlan;
            ETH_TYPE_8021AD: check_vlan;
            default: check_eth_type;
        }
    }

    state check_vlan {
        transition select(remaining >= 4) {
            true: parse_vlan;
            default: accept;
        }
    }

    state parse_vlan {
        packet.extract(hdr.vlan);
        remaining = remaining - 4;
        meta.key.vlan_tpid = hdr.ethernet.eth_type;
        meta.key.vlan_tci = hdr.vlan.tci | VLAN_PRESENT;
        meta.key.eth_type = hdr.vlan.eth_type;
        transition check_eth_type;
    }

    state check_eth_type {
        transition select(meta.key.eth_type >= ETH_TYPE_MIN) {
            true: choose_network;
            default: check_llc;
        }
    }

    state check_llc {
        meta.key.eth_type = ETH_TYPE_NONE;
        transition select(remaining >= 8) {
            true: check_snap;
            default: accept;
        }
    }

    state check_snap {
        llc_snap = packet.lookahead<bit<64>>();
        transition select(llc_snap[63:40] == 0xaaaa03 && llc_snap[39:16] == 0 &&
                          llc_snap[15:0] >= ETH_TYPE_MIN) {
            true: parse_snap;
            default: accept;
        }
    }

    state parse_snap {
        packet.extract(hdr.snap);
        remaining = remaining - 8;
        meta.key.eth_type = hdr.snap.eth_type;
        transition choose_network;
    }

    state choose_network {
        transition select(meta.key.eth_type) {
            ETH_TYPE_IPV4: check_ipv4;
            ETH_TYPE_IPV6: check_ipv6;
            ETH_TYPE_ARP: check_arp;
            ETH_TYPE_RARP: check_arp;
            default: accept;
        }
    }

    // ARP

    state check_arp {
        transition select(remaining >= 28) {
            true: parse_arp;
            default: accept;
        }
    }

    state parse_arp {
        packet.extract(hdr.arp);
        transition select(hdr.arp.hardware_type == 1 && hdr.arp.protocol_type == ETH_TYPE_IPV4 &&
                          hdr.arp.hardware_length == 6 && hdr.arp.protocol_length == 4) {
            true: key_arp;
            default: accept;
        }
    }

    state key_arp {
        meta.last_header_sound = 1;
        meta.key.nw_src = hdr.arp.spa;
        meta.key.nw_dst = hdr.arp.tpa;
        meta.key.arp_sha = hdr.arp.sha;
        meta.key.arp_tha = hdr.arp.tha;
        transition select(hdr.arp.op <= 0xff) {
            true: key_arp_op;
            default: accept;
        }
    }

    state key_arp_op {
        meta.key.nw_proto = hdr.arp.op[7:0];
        transition accept;
    }

    // IPv4

    state check_ipv4 {
        transition select(remaining >= 20) {
            true: parse_ipv4;
            default: accept;
        }
    }

    state parse_ipv4 {
        packet.extract(hdr.ipv4);
        header_bytes = (bit<32>)hdr.ipv4.ihl << 2;
        transition select(header_bytes >= 20 && header_bytes <= (bit<32>)hdr.ipv4.total_length &&
                          (bit<32>)hdr.ipv4.total_length <= remaining) {
            true: key_ipv4;
            default: accept;
        }
    }

    state key_ipv4 {
        remaining = (bit<32>)hdr.ipv4.total_length - header_bytes;
        meta.key.nw_src = hdr.ipv4.src;
        meta.key.nw_dst = hdr.ipv4.dst;
        meta.key.nw_tos = hdr.ipv4.tos;
        meta.key.nw_ttl = hdr.ipv4.ttl;
        meta.key.nw_proto = hdr.ipv4.protocol;
        transition select(hdr.ipv4.ihl) {
            5: check_ipv4_fragment;
            default: parse_ipv4_options;
        }
    }

    state parse_ipv4_options {
        packet.extract(hdr.ipv4_options, (header_bytes - 20) << 3);
        transition check_ipv4_fragment;
    }

    state check_ipv4_fragment {
        meta.key.nw_frag = (bit<8>)hdr.ipv4.more_fragments;
        transition select(hdr.ipv4.fragment_offset) {
            0: choose_transport;
            default: key_later_fragment;
        }
    }

    state key_later_fragment {
        meta.key.nw_frag = FRAG_ANY | FRAG_LATER;
        transition accept;
    }

    // IPv6

    state check_ipv6 {
        transition select(remaining >= 40) {
            true: parse_ipv6;
            default: accept;
        }
    }

    state parse_ipv6 {
        packet.extract(hdr.ipv6);
        transition select((bit<32>)hdr.ipv6.payload_length + 40 <= remaining) {
            true: key_ipv6_addresses;
            default: accept;
        }
    }

    state key_ipv6_addresses {
        remaining = (bit<32>)hdr.ipv6.payload_length;
        meta.key.ipv6_src = hdr.ipv6.src;
        meta.key.ipv6_dst = hdr.ipv6.dst;
        next_protocol = hdr.ipv6.next_header;
        fragment = 0;
        extensions = 0;
        transition choose_extension;
    }

    state choose_extension {
        transition select(next_protocol) {
            PROTO_HOP_BY_HOP: count_extension;
            PROTO_ROUTING: count_extension;
            PROTO_FRAGMENT: count_extension;
            PROTO_AUTHENTICATION: count_extension;
            PROTO_DESTINATION_OPTIONS: count_extension;
            default: key_ipv6;
        }
    }

    state count_extension {
        extensions = extensions + 1;
        transition select(extensions > MAX_IPV6_EXTENSIONS) {
            true: key_too_deep;
            default: check_extension;
        }
    }

    // No megaflow has this bit, so the controller, which parses on, gets the packet.
    state key_too_deep {
        meta.key.nw_frag = FRAG_TOO_DEEP;
        transition accept;
    }

    state check_extension {
        transition select(remaining >= 8) {
            true: measure_extension;
            default: accept;
        }
    }

    state measure_extension {
        extension = packet.lookahead<bit<32>>();
        header_bytes = ((bit<32>)extension[23:16] + 1) << 3;
        transition select(next_protocol) {
            PROTO_AUTHENTICATION: measure_authentication;
            PROTO_ROUTING: note_routing;
            PROTO_FRAGMENT: measure_fragment;
            default: check_extension_length;
        }
    }

    state measure_authentication {
        header_bytes = ((bit<32>)extension[23:16] + 2) << 2;
        transition check_extension_length;
    }

    state note_routing {
        meta.routed_further = meta.routed_further | extension[7:0];  // segments left
        transition check_extension_length;
    }

    state measure_fragment {
        header_bytes = 8;
        transition select(extension[15:0]) {
            0: check_extension_length;
            0 &&& 0xfff8: note_first_fragment;
            default: note_later_fragment;
        }
    }

    state note_first_fragment {
        fragment = FRAG_ANY;
        transition check_extension_length;
    }

    state note_later_fragment {
        fragment = FRAG_ANY | FRAG_LATER;
        transition key_ipv6;  // with PROTO_FRAGMENT, which choose_transport passes over
    }

    state check_extension_length {
        transition select(header_bytes <= remaining) {
            true: parse_extension;
            default: accept;
        }
    }

    state parse_extension {
        packet.extract(hdr.ipv6_extensions.next, (header_bytes - 4) << 3);
        remaining = remaining - header_bytes;
        next_protocol = extension[31:24];
        transition choose_extension;
    }

    state key_ipv6 {
        meta.key.ipv6_label = (bit<32>)hdr.ipv6.label;
        meta.key.nw_tos = hdr.ipv6.traffic_class;
        meta.key.nw_ttl = hdr.ipv6.hop_limit;
        meta.key.nw_proto = next_protocol;
        meta.key.nw_frag = fragment;
        transition choose_transport;
    }

    // Transport layer

    state choose_transport {
        transition select(meta.key.nw_proto) {
            PROTO_TCP: check_tcp;
            PROTO_UDP: check_udp;
            PROTO_SCTP: check_sctp;
            PROTO_ICMP: check_icmp;
            PROTO_ICMPV6: check_icmp;
            default: accept;
        }
    }

    state check_tcp {
        transition select(remaining >= 20) {
            true: parse_tcp;
            default: accept;
        }
    }

    state parse_tcp {
        packet.extract(hdr.tcp);
        header_bytes = (bit<32>)hdr.tcp.data_offset << 2;
        transition select(header_bytes >= 20 && header_bytes <= remaining) {
            true: key_tcp;
            default: accept;
        }
    }

    state key_tcp {
        meta.last_header_sound = 1;
        meta.key.tp_src = hdr.tcp.src_port;
        meta.key.tp_dst = hdr.tcp.dst_port;
        meta.key.tcp_flags = (bit<16>)hdr.tcp.flags;
        transition accept;
    }

    state check_udp {
        transition select(remaining >= 8) {
            true: parse_udp;
            default: accept;
        }
    }

    state parse_udp {
        packet.extract(hdr.udp);
        meta.last_header_sound = 1;
        meta.key.tp_src = hdr.udp.src_port;
        meta.key.tp_dst = hdr.udp.dst_port;
        transition accept;
    }

    state check_sctp {
        transition select(remaining >= 12) {
            true: parse_sctp;
            default: accept;
        }
    }

    state parse_sctp {
        packet.extract(hdr.sctp);
        meta.key.tp_src = hdr.sctp.src_port;
        meta.key.tp_dst = hdr.sctp.dst_port;
        transition accept;
    }

    state check_icmp {
        transition select(remaining >= 4) {
            true: parse_icmp;
            default: accept;
        }
    }

    state parse_icmp {
        packet.extract(hdr.icmp);
        transition select(remaining >= 8) {
            true: key_icmp;
            default: accept;
        }
    }

    state key_icmp {
        meta.last_header_sound = 1;
        meta.key.tp_src = (bit<16>)hdr.icmp.icmp_type;
        meta.key.tp_dst = (bit<16>)hdr.icmp.code;
        transition accept;
    }
}
