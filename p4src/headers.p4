// The headers on the wire, and those that travel to and from the controller.

typedef bit<48> mac_t;
typedef bit<32> ipv4_address_t;
typedef bit<128> ipv6_address_t;

const bit<9> CPU_PORT = 510;

const bit<16> ETH_TYPE_NONE = 0x05ff;  // an 802.3 frame that names no type
const bit<16> ETH_TYPE_MIN = 0x0600;
const bit<16> ETH_TYPE_IPV4 = 0x0800;
const bit<16> ETH_TYPE_ARP = 0x0806;
const bit<16> ETH_TYPE_RARP = 0x8035;
const bit<16> ETH_TYPE_8021Q = 0x8100;
const bit<16> ETH_TYPE_IPV6 = 0x86dd;
const bit<16> ETH_TYPE_8021AD = 0x88a8;

const bit<8> PROTO_HOP_BY_HOP = 0;
const bit<8> PROTO_ICMP = 1;
const bit<8> PROTO_TCP = 6;
const bit<8> PROTO_UDP = 17;
const bit<8> PROTO_ROUTING = 43;
const bit<8> PROTO_FRAGMENT = 44;
const bit<8> PROTO_AUTHENTICATION = 51;
const bit<8> PROTO_ICMPV6 = 58;
const bit<8> PROTO_DESTINATION_OPTIONS = 60;
const bit<8> PROTO_SCTP = 132;

#define MAX_IPV6_EXTENSIONS 4

// A packet that missed both caches. A target that holds the flow's later packets
// meanwhile fills in the ticket, and releases them when a packet-out returns it.
@id(1)
@controller_header("packet_in")
header packet_in_t {
    bit<16> in_port;
    @p4vs_hold_ticket bit<32> ticket;
}

const bit<8> PACKET_OUT_SEND = 0;     // leaves by `port` as it is
const bit<8> PACKET_OUT_RESUME = 1;   // came in on `port`; runs `action_id` with no lookup
const bit<8> PACKET_OUT_RECEIVE = 2;  // is treated as if it had just come in on `port`
const bit<32> PACKET_OUT_BYTES = 11;

@id(2)
@controller_header("packet_out")
header packet_out_t {
    bit<8> mode;
    bit<16> port;
    bit<32> action_id;
    @p4vs_hold_ticket bit<32> ticket;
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

struct headers_t {
    packet_out_t packet_out;
    packet_in_t packet_in;
    ethernet_t ethernet;
    vlan_t pushed_outer_vlan;
    vlan_t pushed_inner_vlan;
    vlan_t vlan;
    snap_t snap;
    arp_t arp;
    ipv4_t ipv4;
    ipv4_options_t ipv4_options;
    ipv6_t ipv6;
    ipv6_extension_t[MAX_IPV6_EXTENSIONS] ipv6_extensions;
    tcp_t tcp;
    udp_t udp;
    sctp_t sctp;
    icmp_t icmp;
}
