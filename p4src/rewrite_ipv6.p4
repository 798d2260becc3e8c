// `address_change` is what the new addresses add to a pseudo-header's sum.
control RewriteIpv6(inout headers_t hdr, in metadata_t meta, in rewrite_t r,
                    inout bit<32> address_change) {
    apply {
        ipv6_address_t src = MASKED(hdr.ipv6.src, ipv6_src);
        if (src != hdr.ipv6.src) {
            address_change = change128(hdr.ipv6.src, src);
            hdr.ipv6.src = src;
        }

        ipv6_address_t dst = MASKED(hdr.ipv6.dst, ipv6_dst);
        if (dst != hdr.ipv6.dst && meta.routed_further == 0) {
            address_change = address_change + change128(hdr.ipv6.dst, dst);
        }
        hdr.ipv6.dst = dst;

        hdr.ipv6.label = MASKED(hdr.ipv6.label, ipv6_label);
        hdr.ipv6.traffic_class = MASKED(hdr.ipv6.traffic_class, nw_tos);
        hdr.ipv6.hop_limit = MASKED(hdr.ipv6.hop_limit, nw_ttl) - r.dec_ttl;
    }
}
