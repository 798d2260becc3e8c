// The headers on the wire, and those that travel to and from the controller.

const bit<9> NO_PORT = 0;  // for a replica that does not leave the switch
const bit<9> CPU_PORT = 510;

#define MAX_IPV6_EXTENSIONS 4

// In a packet-in's reason or a packet-out's mode: a context_t comes before the frame.
const bit<8> WITH_CONTEXT = 0x80;

const bit<8> REASON_MISS = 0;
const bit<8> REASON_PUNT = 6;   // a rule sent it to the OpenFlow controller
const bit<8> REASON_FENCE = 7;
const bit<8> REASON_UNDERLAY = 8;      // ARP, ICMP or a new outer header
const bit<8> REASON_NO_NEIGHBOUR = 9;  // it has outer headers, but for their MAC addresses
const bit<8> REASON_SAMPLE = 10;

// A packet for the controller. A target that holds the flow's later packets after a
// miss fills in the ticket, and releases them when a packet-out returns it.
@id(1)
@controller_header("packet_in")
header packet_in_t {
    bit<16> in_port;
    @p4vs_hold_ticket bit<32> ticket;
    bit<8> reason;
}

const bit<8> PACKET_OUT_SEND = 0;         // leaves by `port` as it is
const bit<8> PACKET_OUT_RESUME = 1;       // came in on `port`; runs `action_id` with no lookup
const bit<8> PACKET_OUT_RECEIVE = 2;      // is treated as if it had just come in on `port`
const bit<8> PACKET_OUT_AFTER_STAGE = 3;  // resumes, but the controller has done the list's stage
const bit<8> PACKET_OUT_FENCE = 4;        // comes back when all that was ahead of it is finished

@id(2)
@controller_header("packet_out")
header packet_out_t {
    bit<8> mode;
    bit<16> port;
    bit<32> action_id;
    @p4vs_hold_ticket bit<32> ticket;
}

// What earlier passes left with a packet. It goes to the controller and comes back.
header context_t {
    bit<8> recirculations;
    bit<32> action_id;
    bit<32> stage_argument;
    bit<32> connection_memo;
    bit<32> recirc_id;
    bit<32> dp_hash;
    connection_key_t ct;
    tunnel_key_t tunnel;
}

header ethernet_t {
    mac_t dst;
    mac_t src;
    bit<16> eth_type;
}

header vlan_t {
    bit<16> tci;
    bit<16> eth_type;
}

header snap_t {
    bit<24> llc;
    bit<24> oui;
    bit<16> eth_type;
}

header mpls_t {
    bit<32> entry;
}

header arp_t {
    bit<16> hardware_type;
    bit<16> protocol_type;
    bit<8> hardware_length;
    bit<8> protocol_length;
    bit<16> op;
    mac_t sha;
    ipv4_address_t spa;
    mac_t tha;
    ipv4_address_t tpa;
}

header ipv4_t {
    bit<4> version;
    bit<4> ihl;
    bit<8> tos;
    bit<16> total_length;
    bit<16> id;
    bit<2> flags;
    bit<1> more_fragments;
    bit<13> fragment_offset;
    bit<8> ttl;
    bit<8> protocol;
    bit<16> checksum;
    ipv4_address_t src;
    ipv4_address_t dst;
}

header ipv4_options_t {
    varbit<320> options;
}

header ipv6_t {
    bit<4> version;
    bit<8> traffic_class;
    bit<20> label;
    bit<16> payload_length;
    bit<8> next_header;
    bit<8> hop_limit;
    ipv6_address_t src;
    ipv6_address_t dst;
}

header ipv6_extension_t {
    bit<32> start;
    varbit<16352> rest;
}

header tcp_t {
    bit<16> src_port;
    bit<16> dst_port;
    bit<32> sequence;
    bit<32> acknowledgment;
    bit<4> data_offset;
    bit<12> flags;
    bit<16> window;
    bit<16> checksum;
    bit<16> urgent;
}

header udp_t {
    bit<16> src_port;
    bit<16> dst_port;
    bit<16> length;
    bit<16> checksum;
}

header sctp_t {
    bit<16> src_port;
    bit<16> dst_port;
}

// ICMP and ICMPv6 start alike.
header icmp_t {
    bit<8> icmp_type;
    bit<8> code;
    bit<16> checksum;
}

// What follows the ICMPv6 header in a neighbour solicitation or advertisement.
header nd_t {
    bit<32> reserved;
    ipv6_address_t target;
}

// The first 8 bytes of an option.
header nd_option_t {
    bit<8> option_type;
    bit<8> length;
    mac_t address;
}

#include "conntrack/headers.p4"
#ifdef TARGET_BMV2
#include "conntrack/headers_bmv2.p4"
#endif

struct headers_t {
    packet_out_t packet_out;
    context_t context_from_controller;
    packet_in_t packet_in;
    context_t context_to_controller;
#ifdef TARGET_BMV2
    ct_question_t ct_question;
    ct_report_t ct_report;
#endif
    ethernet_t outer_ethernet;
    ipv4_t outer_ipv4;
    ipv6_t outer_ipv6;
    udp_t outer_udp;
    tunnel_t tunnel;
    gre_checksum_t gre_checksum;
    tunnel_word_t tunnel_key;
    tunnel_word_t gre_sequence;
    options128_t options128;
    options64_t options64;
    options32_t options32;
    options16_t options16;
    options8_t options8;
    options4_t options4;
    ethernet_t ethernet;
    vlan_t pushed_outer_vlan;
    vlan_t pushed_inner_vlan;
    vlan_t vlan;
    vlan_t inner_vlan;
    snap_t snap;
    mpls_t pushed_label0;
    mpls_t pushed_label1;
    mpls_t pushed_label2;
    mpls_t label0;
    mpls_t label1;
    mpls_t label2;
    arp_t arp;
    ipv4_t ipv4;
    ipv4_options_t ipv4_options;
    ipv6_t ipv6;
    ipv6_extension_t[MAX_IPV6_EXTENSIONS] ipv6_extensions;
    tcp_t tcp;
    udp_t udp;
    sctp_t sctp;
    icmp_t icmp;
    nd_t nd;
    nd_option_t nd_option0;
    nd_option_t nd_option1;
    ct_headers_t ct;
}
