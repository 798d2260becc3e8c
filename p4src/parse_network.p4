// The parser's states for ARP, IPv4 and IPv6.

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
    meta.key.pkt_len = meta.key.pkt_len - (bit<16>)remaining + hdr.ipv4.total_length;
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
    meta.key.pkt_len = meta.key.pkt_len - (bit<16>)remaining + 40 + hdr.ipv6.payload_length;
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
    meta.key.nw_frag = meta.key.nw_frag | FRAG_TOO_DEEP;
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
