// `address_change` is what the new addresses add to a pseudo-header's sum.
control RewriteIpv4(inout headers_t hdr, in rewrite_t r, inout bit<32> address_change) {
    apply {
        if ((r.nw_src_mask | r.nw_dst_mask) != 0) {
            ipv4_address_t src = MASKED(hdr.ipv4.src, nw_src);
            ipv4_address_t dst = MASKED(hdr.ipv4.dst, nw_dst);
            if (src != hdr.ipv4.src || dst != hdr.ipv4.dst) {
                address_change = change32(hdr.ipv4.src, src);
                address_change = address_change + change32(hdr.ipv4.dst, dst);
                hdr.ipv4.src = src;
                hdr.ipv4.dst = dst;
            }
        }

        // TTL is the high byte of its word and TOS the low byte of another.
        bit<32> change = address_change;
        bit<8> ttl = MASKED(hdr.ipv4.ttl, nw_ttl) - r.dec_ttl;
        bit<8> tos = MASKED(hdr.ipv4.tos, nw_tos);
        if (ttl != hdr.ipv4.ttl || tos != hdr.ipv4.tos) {
            change = change + change16(hdr.ipv4.ttl ++ hdr.ipv4.tos, ttl ++ tos);
            hdr.ipv4.ttl = ttl;
            hdr.ipv4.tos = tos;
        }

        if (change != 0) {
            hdr.ipv4.checksum = adjusted(hdr.ipv4.checksum, change);
        }
    }
}
