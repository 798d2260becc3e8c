// What the parser and the tables know about a packet.

const bit<16> VLAN_PRESENT = 0x1000;

const bit<8> FRAG_ANY = 1;
const bit<8> FRAG_LATER = 2;
const bit<8> FRAG_TOO_DEEP = 4;  // more IPv6 extension headers than the parser follows

// Open vSwitch's flow, under its names. A field that the packet lacks is zero.
struct flow_key_t {
    bit<16> in_port;
    bit<32> recirc_id;
    mac_t eth_dst;
    mac_t eth_src;
    bit<16> eth_type;
    bit<16> vlan_tpid;
    bit<16> vlan_tci;  // with VLAN_PRESENT in place of the drop-eligible bit
    ipv4_address_t nw_src;  // or ARP's sender
    ipv4_address_t nw_dst;  // or ARP's target
    ipv6_address_t ipv6_src;
    ipv6_address_t ipv6_dst;
    bit<32> ipv6_label;
    bit<8> nw_proto;  // or ARP's opcode
    bit<8> nw_tos;
    bit<8> nw_ttl;
    bit<8> nw_frag;
    mac_t arp_sha;
    mac_t arp_tha;
    bit<16> tp_src;  // or ICMP's type
    bit<16> tp_dst;  // or ICMP's code
    bit<16> tcp_flags;
}

// The key of both caches. Fields that are often matched together stand together,
// since a target compares a masked key a machine word at a time.
#define FLOW_KEY(match_kind) \
    meta.key.in_port    : match_kind @id(1)  @name("in_port"); \
    meta.key.eth_type   : match_kind @id(2)  @name("eth_type"); \
    meta.key.nw_frag    : match_kind @id(3)  @name("nw_frag"); \
    meta.key.nw_proto   : match_kind @id(4)  @name("nw_proto"); \
    meta.key.vlan_tci   : match_kind @id(5)  @name("vlan_tci"); \
    meta.key.nw_src     : match_kind @id(6)  @name("nw_src") @format(IPV4_ADDRESS); \
    meta.key.nw_dst     : match_kind @id(7)  @name("nw_dst") @format(IPV4_ADDRESS); \
    meta.key.tp_src     : match_kind @id(8)  @name("tp_src"); \
    meta.key.tp_dst     : match_kind @id(9)  @name("tp_dst"); \
    meta.key.tcp_flags  : match_kind @id(10) @name("tcp_flags"); \
    meta.key.nw_ttl     : match_kind @id(11) @name("nw_ttl"); \
    meta.key.nw_tos     : match_kind @id(12) @name("nw_tos"); \
    meta.key.eth_dst    : match_kind @id(13) @name("eth_dst") @format(MAC_ADDRESS); \
    meta.key.eth_src    : match_kind @id(14) @name("eth_src") @format(MAC_ADDRESS); \
    meta.key.recirc_id  : match_kind @id(15) @name("recirc_id"); \
    meta.key.ipv6_label : match_kind @id(16) @name("ipv6_label"); \
    meta.key.ipv6_src   : match_kind @id(17) @name("ipv6_src") @format(IPV6_ADDRESS); \
    meta.key.ipv6_dst   : match_kind @id(18) @name("ipv6_dst") @format(IPV6_ADDRESS); \
    meta.key.arp_sha    : match_kind @id(19) @name("arp_sha") @format(MAC_ADDRESS); \
    meta.key.arp_tha    : match_kind @id(20) @name("arp_tha") @format(MAC_ADDRESS); \
    meta.key.vlan_tpid  : match_kind @id(21) @name("vlan_tpid");

struct metadata_t {
    flow_key_t key;

    // The ARP or transport header is whole and well formed, so it may be rewritten.
    bit<8> last_header_sound;
    // An IPv6 routing header names the final destination, which is the one in the checksum.
    bit<8> routed_further;

    bit<32> flow_id;
    bit<32> action_id;
    bit<32> rewrite_id;  // 0: no replica is rewritten
}
