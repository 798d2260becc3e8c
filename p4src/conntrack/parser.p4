// The end of the parser. Whatever is short or unsound here is left in the payload.

// Finds the window scale among `length` bytes of options.
parser SynOptionsParser(packet_in packet, inout ct_headers_t hdr, inout ct_parsed_t parsed,
                        in bit<32> length) {
    bit<32> left;
    bit<32> option_bytes;
    bit<24> option;
    bit<8> passed;

    state start {
        left = length;
        passed = 0;
        transition check_option;
    }

    state check_option {
        transition select(left >= 3) {
            true: read_option;
            default: accept;
        }
    }

    state read_option {
        option = packet.lookahead<bit<24>>();
        option_bytes = 1;
        transition select(option[23:16]) {
            0: accept;
            1: check_option_length;
            3: note_window_scale;
            default: measure_option;
        }
    }

    state note_window_scale {
        parsed.window_scale = SCALE_OFFERED | option[7:0];
        transition select(option[7:0] > MAX_SCALE) {
            true: limit_window_scale;
            default: accept;
        }
    }

    state limit_window_scale {
        parsed.window_scale = SCALE_OFFERED | MAX_SCALE;
        transition accept;
    }

    state measure_option {
        option_bytes = (bit<32>)option[15:8];
        transition select(option_bytes >= 2) {
            true: check_option_length;
            default: measure_short_option;
        }
    }

    state measure_short_option {
        option_bytes = 2;
        transition check_option_length;
    }

    state check_option_length {
        transition select(option_bytes <= left && passed < MAX_TCP_OPTIONS) {
            true: pass_option;
            default: accept;
        }
    }

    state pass_option {
        packet.extract(hdr.tcp_options.next, (option_bytes - 1) << 3);
        left = left - option_bytes;
        passed = passed + 1;
        transition check_option;
    }
}

// Reads what follows the checksum of an ICMP message of `length` bytes, which is at least 8.
parser IcmpBodyParser(packet_in packet, inout ct_headers_t hdr, inout ct_parsed_t parsed,
                      in bit<8> protocol, in bit<8> icmp_type, in bit<32> length) {
    bit<32> left;
    bit<32> quoted_bytes;
    bit<16> extension_start;
    bit<8> quoted_protocol;
    bit<8> passed;

    state start {
        packet.extract(hdr.icmp_body);
        left = length - 8;
        transition select(protocol, icmp_type) {
            (PROTO_ICMP, 3): check_quoted_ipv4;    // unreachable
            (PROTO_ICMP, 4): check_quoted_ipv4;    // source quench
            (PROTO_ICMP, 5): check_quoted_ipv4;    // redirect
            (PROTO_ICMP, 11): check_quoted_ipv4;   // time exceeded
            (PROTO_ICMP, 12): check_quoted_ipv4;   // parameter problem
            (PROTO_ICMPV6, 1): check_quoted_ipv6;  // unreachable
            (PROTO_ICMPV6, 2): check_quoted_ipv6;  // too big
            (PROTO_ICMPV6, 3): check_quoted_ipv6;  // time exceeded
            (PROTO_ICMPV6, 4): check_quoted_ipv6;  // parameter problem
            default: accept;
        }
    }

    state check_quoted_ipv4 {
        transition select(left >= 20) {
            true: parse_quoted_ipv4;
            default: accept;
        }
    }

    state parse_quoted_ipv4 {
        packet.extract(hdr.ipv4);
        quoted_bytes = (bit<32>)hdr.ipv4.ihl << 2;
        transition select(quoted_bytes >= 20 && quoted_bytes <= left && hdr.ipv4.fragment_offset == 0) {
            true: parse_quoted_options;
            default: accept;
        }
    }

    state parse_quoted_options {
        packet.extract(hdr.ipv4_options, (quoted_bytes - 20) << 3);
        left = left - quoted_bytes;
        quoted_protocol = hdr.ipv4.protocol;
        transition choose_quoted_transport;
    }

    state check_quoted_ipv6 {
        transition select(left >= 40) {
            true: parse_quoted_ipv6;
            default: accept;
        }
    }

    state parse_quoted_ipv6 {
        packet.extract(hdr.ipv6);
        left = left - 40;
        quoted_protocol = hdr.ipv6.next_header;
        passed = 0;
        transition choose_quoted_extension;
    }

    state choose_quoted_extension {
        transition select(quoted_protocol) {
            PROTO_HOP_BY_HOP: check_quoted_extension;
            PROTO_ROUTING: check_quoted_extension;
            PROTO_FRAGMENT: check_quoted_extension;
            PROTO_DESTINATION_OPTIONS: check_quoted_extension;
            default: choose_quoted_transport;
        }
    }

    state check_quoted_extension {
        transition select(left >= 8 && passed < MAX_QUOTED_EXTENSIONS) {
            true: measure_quoted_extension;
            default: accept;
        }
    }

    state measure_quoted_extension {
        extension_start = packet.lookahead<bit<16>>();
        quoted_bytes = ((bit<32>)extension_start[7:0] + 1) << 3;
        transition select(quoted_bytes <= left) {
            true: parse_quoted_extension;
            default: accept;
        }
    }

    state parse_quoted_extension {
        packet.extract(hdr.ipv6_extensions.next, (quoted_bytes - 4) << 3);
        left = left - quoted_bytes;
        passed = passed + 1;
        // A later fragment has no ports.
        transition select(quoted_protocol == PROTO_FRAGMENT && hdr.ipv6_extensions.last.start[15:3] != 0) {
            true: accept;
            default: follow_quoted_extension;
        }
    }

    state follow_quoted_extension {
        quoted_protocol = extension_start[15:8];
        transition choose_quoted_extension;
    }

    state choose_quoted_transport {
        transition select(quoted_protocol) {
            PROTO_TCP: check_quoted_transport;
            PROTO_UDP: check_quoted_transport;
            PROTO_SCTP: check_quoted_transport;
            PROTO_ICMP: check_quoted_transport;
            PROTO_ICMPV6: check_quoted_transport;
            default: note_quotation;
        }
    }

    state check_quoted_transport {
        transition select(left >= 8) {
            true: choose_quoted_header;
            default: accept;
        }
    }

    state choose_quoted_header {
        transition select(quoted_protocol) {
            PROTO_ICMP: parse_quoted_icmp;
            PROTO_ICMPV6: parse_quoted_icmp;
            default: parse_quoted_ports;
        }
    }

    state parse_quoted_icmp {
        packet.extract(hdr.icmp);
        transition note_quotation;
    }

    state parse_quoted_ports {
        packet.extract(hdr.ports);
        transition select(quoted_protocol == PROTO_TCP && left >= 18) {
            true: parse_quoted_tcp_rest;
            default: note_quotation;
        }
    }

    state parse_quoted_tcp_rest {
        packet.extract(hdr.tcp_rest);
        transition note_quotation;
    }

    state note_quotation {
        parsed.quoted_protocol = quoted_protocol;
        transition accept;
    }
}
