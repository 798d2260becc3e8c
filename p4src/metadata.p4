// What the parser and the tables know about a packet.

const bit<16> VLAN_PRESENT = 0x1000;

const bit<8> FRAG_ANY = 1;
const bit<8> FRAG_LATER = 2;
const bit<8> FRAG_TOO_DEEP = 4;  // more IPv6 extension headers or ND options than the parser follows

// Open vSwitch's flow, under its names. A field that the packet lacks is zero.
struct flow_key_t {
    @field_list(CARRIED) bit<16> in_port;
    @field_list(CARRIED) bit<32> recirc_id;
    @field_list(CARRIED) bit<32> dp_hash;
    connection_key_t ct;
    tunnel_key_t tunnel;
    bit<16> pkt_len;  // without the padding after an IP packet
    mac_t eth_dst;
    mac_t eth_src;
    bit<16> eth_type;  // what follows the first tag
    bit<16> vlan_tpid;
    bit<16> vlan_tci;  // with VLAN_PRESENT in place of the drop-eligible bit
    bit<16> inner_vlan_tci;
    bit<16> inner_eth_type;  // what follows the second tag
    bit<32> mpls_lse0;  // the outermost
    bit<32> mpls_lse1;
    bit<32> mpls_lse2;
    ipv4_address_t nw_src;  // or ARP's sender
    ipv4_address_t nw_dst;  // or ARP's target
    ipv6_address_t ipv6_src;
    ipv6_address_t ipv6_dst;
    bit<32> ipv6_label;
    bit<8> nw_proto;  // or ARP's opcode
    bit<8> nw_tos;
    bit<8> nw_ttl;
    bit<8> nw_frag;
    mac_t arp_sha;  // or ND's source link address
    mac_t arp_tha;  // or ND's target link address
    bit<16> tp_src;  // or ICMP's type
    bit<16> tp_dst;  // or ICMP's code
    bit<16> tcp_flags;
    ipv6_address_t nd_target;
    bit<32> nd_reserved;
    bit<8> nd_options_type;
}

// The key of both caches. Fields that are often matched together stand together,
// since a target compares a masked key a machine word at a time.
#define FLOW_KEY(match_kind) \
    meta.key.in_port         : match_kind @id(1)  @name("in_port"); \
    meta.key.nw_frag         : match_kind @id(3)  @name("nw_frag"); \
    meta.key.nw_proto        : match_kind @id(4)  @name("nw_proto"); \
    meta.key.recirc_id       : match_kind @id(15) @name("recirc_id"); \
    meta.key.eth_type        : match_kind @id(2)  @name("eth_type"); \
    meta.key.vlan_tci        : match_kind @id(5)  @name("vlan_tci"); \
    meta.key.nw_dst          : match_kind @id(7)  @name("nw_dst") @format(IPV4_ADDRESS); \
    meta.key.nw_src          : match_kind @id(6)  @name("nw_src") @format(IPV4_ADDRESS); \
    meta.key.tp_src          : match_kind @id(8)  @name("tp_src"); \
    meta.key.tp_dst          : match_kind @id(9)  @name("tp_dst"); \
    meta.key.tcp_flags       : match_kind @id(10) @name("tcp_flags"); \
    meta.key.nw_ttl          : match_kind @id(11) @name("nw_ttl"); \
    meta.key.nw_tos          : match_kind @id(12) @name("nw_tos"); \
    meta.key.ct.flags        : match_kind @id(32) @name("ct_state"); \
    meta.key.nd_options_type : match_kind @id(22) @name("nd_options_type"); \
    meta.key.ct.zone         : match_kind @id(33) @name("ct_zone"); \
    meta.key.eth_dst         : match_kind @id(13) @name("eth_dst") @format(MAC_ADDRESS); \
    meta.key.eth_src         : match_kind @id(14) @name("eth_src") @format(MAC_ADDRESS); \
    meta.key.vlan_tpid       : match_kind @id(21) @name("vlan_tpid"); \
    meta.key.pkt_len         : match_kind @id(23) @name("pkt_len"); \
    meta.key.ipv6_label      : match_kind @id(16) @name("ipv6_label"); \
    meta.key.ipv6_src        : match_kind @id(17) @name("ipv6_src") @format(IPV6_ADDRESS); \
    meta.key.ipv6_dst        : match_kind @id(18) @name("ipv6_dst") @format(IPV6_ADDRESS); \
    meta.key.arp_sha         : match_kind @id(19) @name("arp_sha") @format(MAC_ADDRESS); \
    meta.key.arp_tha         : match_kind @id(20) @name("arp_tha") @format(MAC_ADDRESS); \
    meta.key.inner_vlan_tci  : match_kind @id(24) @name("inner_vlan_tci"); \
    meta.key.inner_eth_type  : match_kind @id(25) @name("inner_eth_type"); \
    meta.key.mpls_lse0       : match_kind @id(26) @name("mpls_lse0"); \
    meta.key.mpls_lse1       : match_kind @id(27) @name("mpls_lse1"); \
    meta.key.mpls_lse2       : match_kind @id(28) @name("mpls_lse2"); \
    meta.key.nd_target       : match_kind @id(29) @name("nd_target") @format(IPV6_ADDRESS); \
    meta.key.nd_reserved     : match_kind @id(30) @name("nd_reserved"); \
    meta.key.dp_hash         : match_kind @id(31) @name("dp_hash"); \
    meta.key.ct.mark         : match_kind @id(34) @name("ct_mark"); \
    meta.key.ct.label        : match_kind @id(35) @name("ct_label"); \
    meta.key.ct.nw_proto     : match_kind @id(36) @name("ct_nw_proto"); \
    meta.key.ct.tp_src       : match_kind @id(37) @name("ct_tp_src"); \
    meta.key.ct.tp_dst       : match_kind @id(38) @name("ct_tp_dst"); \
    meta.key.ct.nw_src       : match_kind @id(39) @name("ct_nw_src") @format(IPV4_ADDRESS); \
    meta.key.ct.nw_dst       : match_kind @id(40) @name("ct_nw_dst") @format(IPV4_ADDRESS); \
    meta.key.ct.ipv6_src     : match_kind @id(41) @name("ct_ipv6_src") @format(IPV6_ADDRESS); \
    meta.key.ct.ipv6_dst     : match_kind @id(42) @name("ct_ipv6_dst") @format(IPV6_ADDRESS); \
    TUNNEL_KEY(match_kind)

// What a packet goes through between its lookup and its replicas.
const bit<8> STAGE_NONE = 0;
const bit<8> STAGE_TRACK = 1;           // the argument names what the connection tracker is to do
const bit<8> STAGE_POLICE = 2;          // the argument is a meter
const bit<8> STAGE_HASH = 3;            // the argument is the basis
const bit<8> STAGE_SYMMETRIC_HASH = 4;
const bit<8> STAGE_PUNT = 5;            // the argument goes to the controller with the packet
const bit<8> STAGE_SAMPLE = 6;          // likewise, for a flow log

struct metadata_t {
    flow_key_t key;
    tunnel_metadata_t tunnel;

    // The ARP or transport header is whole and well formed, so it may be rewritten.
    bit<8> last_header_sound;
    bit<16> transport_length;
    // An IPv6 routing header names the final destination, which is the one in the checksum.
    bit<8> routed_further;
    ct_parsed_t ct;

    // The packet has been through the program before, so what it carries counts.
    @field_list(CARRIED) bit<8> later_pass;
    @field_list(CARRIED) bit<8> recirculations;  // those that led to a lookup
    @field_list(CARRIED) bit<32> action_id;      // 0: it is to be looked up
    @field_list(CARRIED) bit<32> connection_memo;  // the connection tracker's own
    detour_t detour;
    @field_list(CARRIED) bit<8> fence_passes;  // that a fence has left
    bit<32> flow_id;

    bit<8> stage;
    bit<32> stage_argument;

    // What egress does to the replicas. An id of 0 stands for nothing.
    bit<32> relabel_id;
    bit<32> rewrite_id;
    bit<32> end_id;
    bit<8> another_pass;
}
