// Sets dp_hash, by which a select group picks its bucket.

// MurmurHash3's last step: each bit of the result depends on every bit of the word.
bit<32> scrambled(in bit<32> word) {
    bit<32> x = (word ^ word >> 16) * 0x85ebca6b;
    x = (x ^ x >> 13) * 0xc2b2ae35;
    return x ^ x >> 16;
}

bit<32> folded(in bit<128> address) {
    return ((address[127:96] * 0x9e3779b1 + address[95:64]) * 0x9e3779b1 + address[63:32]) * 0x9e3779b1 + address[31:0];
}

control Hash(in headers_t hdr, inout metadata_t meta) {
    apply {
        bit<32> source = meta.key.nw_src;
        bit<32> destination = meta.key.nw_dst;
        if (hdr.ipv6.isValid()) {
            source = folded(meta.key.ipv6_src);
            destination = folded(meta.key.ipv6_dst);
        } else if (!hdr.ipv4.isValid()) {
            source = folded((bit<128>)meta.key.eth_src);
            destination = folded((bit<128>)meta.key.eth_dst);
        }
        source = scrambled(source ^ meta.stage_argument);
        destination = scrambled(destination ^ meta.stage_argument);

        // All of a packet's fragments must hash alike, and so must an ICMP request and its reply.
        if (meta.key.nw_frag == 0 && !hdr.icmp.isValid()) {
            source = scrambled(source + (bit<32>)meta.key.tp_src);
            destination = scrambled(destination + (bit<32>)meta.key.tp_dst);
        }
        if (meta.stage != STAGE_SYMMETRIC_HASH) {
            source = source * 3;
        }
        meta.key.dp_hash = scrambled(source + destination + (bit<32>)meta.key.nw_proto);
        if (meta.key.dp_hash == 0) {
            meta.key.dp_hash = 1;  // 0 says that there is none
        }
    }
}
