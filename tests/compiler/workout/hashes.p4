header hashed_t {
    bit<3> a;
    bit<69> b;
    bit<32> c;
    bit<16> crc16;
    bit<32> crc32;
    bit<16> csum16;
    bit<16> xor16;
    bit<32> identity;
    bit<16> ranged;
}

control Hashes(inout hashed_t h) {
    apply {
        hash(h.crc16, HashAlgorithm.crc16, 16w0, { h.a, h.b, h.c }, 32w0x10000);
        hash(h.crc32, HashAlgorithm.crc32, 32w0, { h.a, h.b, h.c }, 64w0x100000000);
        hash(h.csum16, HashAlgorithm.csum16, 16w0, { h.a, h.b, h.c }, 32w0x10000);
        hash(h.xor16, HashAlgorithm.xor16, 16w0, { h.a, h.b, h.c }, 32w0x10000);
        hash(h.identity, HashAlgorithm.identity, 32w0, { h.c }, 64w0x100000000);
        hash(h.ranged, HashAlgorithm.crc32, 16w1000, { h.c, 8w0x5a }, 16w37);
    }
}
