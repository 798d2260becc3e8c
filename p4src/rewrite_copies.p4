// Gives fields the values that others had when this pass began. Copies read the key, so two of them make a swap.

const bit<16> COPY_ETH_SRC_TO_DST = 0x0001;
const bit<16> COPY_ETH_DST_TO_SRC = 0x0002;
const bit<16> COPY_ARP_SHA_TO_ETH_DST = 0x0004;
const bit<16> COPY_ARP_SHA_TO_THA = 0x0008;
const bit<16> COPY_ARP_THA_TO_SHA = 0x0010;
const bit<16> COPY_ETH_SRC_TO_ARP_THA = 0x0020;
const bit<16> COPY_ETH_SRC_TO_ARP_SHA = 0x0040;
const bit<16> COPY_ETH_DST_TO_ARP_SHA = 0x0080;
const bit<16> COPY_NW_SRC_TO_DST = 0x0100;
const bit<16> COPY_NW_DST_TO_SRC = 0x0200;
const bit<16> COPY_IPV6_SRC_TO_DST = 0x0400;
const bit<16> COPY_IPV6_DST_TO_SRC = 0x0800;
const bit<16> COPY_ND_TARGET_TO_IPV6_SRC = 0x1000;
const bit<16> COPY_TP_SRC_TO_DST = 0x2000;
const bit<16> COPY_TP_DST_TO_SRC = 0x4000;

#define COPIES(flag) ((r.copies & flag) != 0)
// The copy becomes an ordinary write, which takes care of the checksums.
#define COPY(flag, source, name, width) \
    if (COPIES(flag)) { r.name = meta.key.source; r.name##_mask = ~(bit<width>)0; }

control CopyLink(inout headers_t hdr, in metadata_t meta, in rewrite_t r) {
    apply {
        if (COPIES(COPY_ETH_SRC_TO_DST)) { hdr.ethernet.dst = meta.key.eth_src; }
        if (COPIES(COPY_ETH_DST_TO_SRC)) { hdr.ethernet.src = meta.key.eth_dst; }
        if (COPIES(COPY_ARP_SHA_TO_ETH_DST)) { hdr.ethernet.dst = meta.key.arp_sha; }
    }
}

control CopyArp(in metadata_t meta, inout rewrite_t r) {
    apply {
        COPY(COPY_ARP_SHA_TO_THA, arp_sha, arp_tha, 48)
        COPY(COPY_ARP_THA_TO_SHA, arp_tha, arp_sha, 48)
        COPY(COPY_ETH_SRC_TO_ARP_THA, eth_src, arp_tha, 48)
        COPY(COPY_ETH_SRC_TO_ARP_SHA, eth_src, arp_sha, 48)
        COPY(COPY_ETH_DST_TO_ARP_SHA, eth_dst, arp_sha, 48)
        COPY(COPY_NW_SRC_TO_DST, nw_src, nw_dst, 32)
        COPY(COPY_NW_DST_TO_SRC, nw_dst, nw_src, 32)
    }
}

control CopyIpv4(in metadata_t meta, inout rewrite_t r) {
    apply {
        COPY(COPY_NW_SRC_TO_DST, nw_src, nw_dst, 32)
        COPY(COPY_NW_DST_TO_SRC, nw_dst, nw_src, 32)
        COPY(COPY_TP_SRC_TO_DST, tp_src, tp_dst, 16)
        COPY(COPY_TP_DST_TO_SRC, tp_dst, tp_src, 16)
    }
}

control CopyIpv6(in metadata_t meta, inout rewrite_t r) {
    apply {
        COPY(COPY_IPV6_SRC_TO_DST, ipv6_src, ipv6_dst, 128)
        COPY(COPY_IPV6_DST_TO_SRC, ipv6_dst, ipv6_src, 128)
        COPY(COPY_ND_TARGET_TO_IPV6_SRC, nd_target, ipv6_src, 128)
        COPY(COPY_TP_SRC_TO_DST, tp_src, tp_dst, 16)
        COPY(COPY_TP_DST_TO_SRC, tp_dst, tp_src, 16)
    }
}
