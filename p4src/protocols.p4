// Numbers that the wire formats fix.

typedef bit<48> mac_t;
typedef bit<32> ipv4_address_t;
typedef bit<128> ipv6_address_t;

const bit<16> ETH_TYPE_NONE = 0x05ff;  // an 802.3 frame that names no type
const bit<16> ETH_TYPE_MIN = 0x0600;
const bit<16> ETH_TYPE_IPV4 = 0x0800;
const bit<16> ETH_TYPE_ARP = 0x0806;
const bit<16> ETH_TYPE_RARP = 0x8035;
const bit<16> ETH_TYPE_8021Q = 0x8100;
const bit<16> ETH_TYPE_IPV6 = 0x86dd;
const bit<16> ETH_TYPE_MPLS = 0x8847;
const bit<16> ETH_TYPE_MPLS_MULTICAST = 0x8848;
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

const bit<8> ND_SOLICIT = 135;
const bit<8> ND_ADVERT = 136;
const bit<8> ND_SOURCE_ADDRESS = 1;
const bit<8> ND_TARGET_ADDRESS = 2;
