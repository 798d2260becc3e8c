// The headers that tunnels add to Ethernet, IP and UDP.

const bit<9> UNDERLAY_PORT = 509;

const bit<8> PROTO_GRE = 47;
const bit<16> VXLAN_UDP_PORT = 4789;
const bit<16> GENEVE_UDP_PORT = 6081;
const bit<16> ETHERNET_PAYLOAD = 0x6558;

const bit<16> GENEVE_VERSION = 0xc000;
const bit<16> GENEVE_LENGTH = 0x3f00;
const bit<16> GRE_HAS_CHECKSUM = 0x8000;
const bit<16> GRE_HAS_KEY = 0x2000;
const bit<16> GRE_HAS_SEQUENCE = 0x1000;

// VXLAN, Geneve and GRE start alike.
header tunnel_t {
    bit<16> flags;
    bit<16> payload;  // VXLAN has its group policy id here
}

header gre_checksum_t {
    bit<16> checksum;
    bit<16> reserved;
}

// GRE's key or sequence number, or a VNI above 8 reserved bits.
header tunnel_word_t {
    bit<32> value;
}

// Geneve's options come in one piece for each bit of their length, the longest first.
// The program matches and copies them, and only the controller knows where one ends.
header options128_t {
    bit<128> a; bit<128> b; bit<128> c; bit<128> d;
    bit<128> e; bit<128> f; bit<128> g; bit<128> h;
}
header options64_t { bit<128> a; bit<128> b; bit<128> c; bit<128> d; }
header options32_t { bit<128> a; bit<128> b; }
header options16_t { bit<128> a; }
header options8_t { bit<64> a; }
header options4_t { bit<32> a; }

// Applies EACH to the piece, the field and the width of all that options can fill.
#define OPTION_FIELDS(EACH) \
    EACH(options128, a, 128) EACH(options128, b, 128) EACH(options128, c, 128) EACH(options128, d, 128) \
    EACH(options128, e, 128) EACH(options128, f, 128) EACH(options128, g, 128) EACH(options128, h, 128) \
    EACH(options64, a, 128) EACH(options64, b, 128) EACH(options64, c, 128) EACH(options64, d, 128) \
    EACH(options32, a, 128) EACH(options32, b, 128) EACH(options16, a, 128) \
    EACH(options8, a, 64) EACH(options4, a, 32)

// The bit of Geneve's flags which says that the piece of this size is there.
#define OPTIONS_OF(bytes) (bytes / 4 * 0x100)
