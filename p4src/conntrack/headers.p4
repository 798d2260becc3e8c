// What connection tracking reads past the flow key: a SYN's options, and the body of an ICMP message.

#define MAX_TCP_OPTIONS 8
#define MAX_QUOTED_EXTENSIONS 2

header tcp_option_t {
    bit<8> kind;
    varbit<312> rest;
}

header icmp_body_t {
    bit<16> id;  // in a query
    bit<16> sequence;
}

header quoted_icmp_t {
    bit<8> icmp_type;
    bit<8> code;
    bit<16> checksum;
    bit<16> id;
    bit<16> sequence;
}

// Follows the eight bytes that every error quotes.
header quoted_tcp_rest_t {
    bit<64> acknowledgment_to_window;
    bit<16> checksum;
}

struct ct_headers_t {
    tcp_option_t[MAX_TCP_OPTIONS] tcp_options;  // those before the window scale
    icmp_body_t icmp_body;

    // The packet that an ICMP error is about.
    ipv4_t ipv4;
    ipv4_options_t ipv4_options;
    ipv6_t ipv6;
    ipv6_extension_t[MAX_QUOTED_EXTENSIONS] ipv6_extensions;
    quoted_icmp_t icmp;
    udp_t ports;  // TCP and SCTP start as UDP does
    quoted_tcp_rest_t tcp_rest;
}

const bit<12> TCP_FIN = 0x01;
const bit<12> TCP_SYN = 0x02;
const bit<12> TCP_RST = 0x04;
const bit<12> TCP_PSH = 0x08;
const bit<12> TCP_ACK = 0x10;
const bit<12> TCP_URG = 0x20;

// A window scale is a shift, with one of these.
const bit<8> SCALE_OFFERED = 0x80;
const bit<8> SCALE_UNKNOWN = 0x40;  // the handshake was not seen
const bit<8> SCALE_SHIFT = 0x0f;
const bit<8> MAX_SCALE = 14;

struct ct_parsed_t {
    bit<8> window_scale;
    bit<8> quoted_protocol;  // 0 unless this is an error with a sound quotation
}
