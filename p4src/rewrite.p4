// One replica's changes to the frame. Each field takes the bits of its value that its mask selects.

#define VALUE_AND_MASK(type, name) type name, type name##_mask
#define KEEP(name) r.name = name; r.name##_mask = name##_mask
#define MASKED(field, name) ((field & ~r.name##_mask) | (r.name & r.name##_mask))

struct rewrite_t {
    bit<8> pop_vlan;     // how many tags to pop
    bit<32> inner_vlan;  // a tag to push, as TPID and TCI; 0 for none
    bit<32> outer_vlan;
    bit<16> copies;      // see rewrite_copies.p4

    ipv4_address_t nw_src;
    ipv4_address_t nw_src_mask;
    ipv4_address_t nw_dst;
    ipv4_address_t nw_dst_mask;
    ipv6_address_t ipv6_src;
    ipv6_address_t ipv6_src_mask;
    ipv6_address_t ipv6_dst;
    ipv6_address_t ipv6_dst_mask;
    bit<20> ipv6_label;
    bit<20> ipv6_label_mask;
    bit<8> nw_tos;
    bit<8> nw_tos_mask;
    bit<8> nw_ttl;
    bit<8> nw_ttl_mask;
    bit<8> dec_ttl;  // how much to take off it; the megaflow has seen to it that there is enough

    bit<8> nw_proto;
    bit<8> nw_proto_mask;
    mac_t arp_sha;
    mac_t arp_sha_mask;
    mac_t arp_tha;
    mac_t arp_tha_mask;

    bit<16> tp_src;
    bit<16> tp_src_mask;
    bit<16> tp_dst;
    bit<16> tp_dst_mask;
}

const rewrite_t NO_REWRITE = {
    0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0
};

#include "checksum.p4"
#include "rewrite_copies.p4"
#include "rewrite_vlan.p4"
#include "rewrite_arp.p4"
#include "rewrite_ipv4.p4"
#include "rewrite_ipv6.p4"
#include "rewrite_transport.p4"
