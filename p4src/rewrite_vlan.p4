control RewriteVlan(inout headers_t hdr, in rewrite_t r) {
    apply {
        if (r.pop_vlan != 0 && hdr.vlan.isValid()) {
            hdr.ethernet.eth_type = hdr.vlan.eth_type;
            hdr.vlan.setInvalid();
        }
        if (r.pop_vlan > 1 && hdr.inner_vlan.isValid()) {
            hdr.ethernet.eth_type = hdr.inner_vlan.eth_type;
            hdr.inner_vlan.setInvalid();
        }
        if (r.inner_vlan != 0) {
            hdr.pushed_inner_vlan.setValid();
            hdr.pushed_inner_vlan.tci = r.inner_vlan[15:0];
            hdr.pushed_inner_vlan.eth_type = hdr.ethernet.eth_type;
            hdr.ethernet.eth_type = r.inner_vlan[31:16];
        }
        if (r.outer_vlan != 0) {
            hdr.pushed_outer_vlan.setValid();
            hdr.pushed_outer_vlan.tci = r.outer_vlan[15:0];
            hdr.pushed_outer_vlan.eth_type = hdr.ethernet.eth_type;
            hdr.ethernet.eth_type = r.outer_vlan[31:16];
        }
    }
}
