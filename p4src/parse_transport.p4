// The parser's states for TCP, UDP, SCTP and ICMP.

state choose_transport {
    meta.transport_length = (bit<16>)remaining;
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
    transition select(hdr.tcp.flags & TCP_SYN) {
        0: accept;
        default: parse_syn_options;
    }
}

state parse_syn_options {
    SynOptionsParser.apply(packet, hdr.ct, meta.ct, header_bytes - 20);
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
    transition select(eth_type == ETH_TYPE_IPV6 && meta.key.nw_proto == PROTO_ICMPV6 && hdr.icmp.code == 0 &&
                      (hdr.icmp.icmp_type == ND_SOLICIT || hdr.icmp.icmp_type == ND_ADVERT)) {
        true: check_nd;
        default: parse_icmp_body;
    }
}

state parse_icmp_body {
    IcmpBodyParser.apply(packet, hdr.ct, meta.ct, meta.key.nw_proto, hdr.icmp.icmp_type, remaining);
    transition accept;
}
