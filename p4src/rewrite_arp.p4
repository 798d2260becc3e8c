control RewriteArp(inout headers_t hdr, in metadata_t meta, in rewrite_t r) {
    apply {
        // Open vSwitch rewrites neither RARP nor a packet whose opcode ends up zero.
        if ((meta.key.eth_type == ETH_TYPE_ARP || meta.key.inner_eth_type == ETH_TYPE_ARP) &&
            meta.last_header_sound != 0 && MASKED(meta.key.nw_proto, nw_proto) != 0) {
            hdr.arp.op[7:0] = MASKED(hdr.arp.op[7:0], nw_proto);
            hdr.arp.sha = MASKED(hdr.arp.sha, arp_sha);
            hdr.arp.spa = MASKED(hdr.arp.spa, nw_src);
            hdr.arp.tha = MASKED(hdr.arp.tha, arp_tha);
            hdr.arp.tpa = MASKED(hdr.arp.tpa, nw_dst);
        }
    }
}
