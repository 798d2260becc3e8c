// Finds one replica's rewrite, and applies it.

#include "rewrite_nd.p4"

#define LINK_PARAMETERS \
    VALUE_AND_MASK(mac_t, eth_dst), VALUE_AND_MASK(mac_t, eth_src), \
    bit<8> pop_vlan, bit<32> inner_vlan, bit<32> outer_vlan
// Every frame has these addresses, so they are written at once. The rest depends on the frame.
#define KEEP_LINK \
    hdr.ethernet.dst = (hdr.ethernet.dst & ~eth_dst_mask) | (eth_dst & eth_dst_mask); \
    hdr.ethernet.src = (hdr.ethernet.src & ~eth_src_mask) | (eth_src & eth_src_mask); \
    r.pop_vlan = pop_vlan; r.inner_vlan = inner_vlan; r.outer_vlan = outer_vlan; r.copies = copies

#define IP_PARAMETERS \
    VALUE_AND_MASK(bit<8>, nw_tos), VALUE_AND_MASK(bit<8>, nw_ttl), \
    VALUE_AND_MASK(bit<16>, tp_src), VALUE_AND_MASK(bit<16>, tp_dst)
#define KEEP_IP KEEP(nw_tos); KEEP(nw_ttl); KEEP(tp_src); KEEP(tp_dst); r.dec_ttl = dec_ttl

control RewriteReplica(inout headers_t hdr, in metadata_t meta, in bit<8> variant) {
    rewrite_t r;
    bit<32> address_change;

    @id(7) @name(".rewrite_link")
    action rewrite_link(LINK_PARAMETERS, bit<16> copies) {
        KEEP_LINK;
    }

    @id(8) @name(".rewrite_arp")
    action rewrite_arp(LINK_PARAMETERS, VALUE_AND_MASK(bit<8>, nw_proto),
                       VALUE_AND_MASK(mac_t, arp_sha), VALUE_AND_MASK(ipv4_address_t, nw_src),
                       VALUE_AND_MASK(mac_t, arp_tha), VALUE_AND_MASK(ipv4_address_t, nw_dst),
                       bit<16> copies) {
        KEEP_LINK;
        KEEP(nw_proto); KEEP(arp_sha); KEEP(nw_src); KEEP(arp_tha); KEEP(nw_dst);
    }

    @id(9) @name(".rewrite_ipv4")
    action rewrite_ipv4(LINK_PARAMETERS, IP_PARAMETERS, VALUE_AND_MASK(ipv4_address_t, nw_src),
                        VALUE_AND_MASK(ipv4_address_t, nw_dst), bit<16> copies, bit<8> dec_ttl) {
        KEEP_LINK;
        KEEP_IP;
        KEEP(nw_src); KEEP(nw_dst);
    }

    @id(10) @name(".rewrite_ipv6")
    action rewrite_ipv6(LINK_PARAMETERS, IP_PARAMETERS, VALUE_AND_MASK(ipv6_address_t, ipv6_src),
                        VALUE_AND_MASK(ipv6_address_t, ipv6_dst),
                        VALUE_AND_MASK(bit<20>, ipv6_label), bit<16> copies, bit<8> dec_ttl) {
        KEEP_LINK;
        KEEP_IP;
        KEEP(ipv6_src); KEEP(ipv6_dst); KEEP(ipv6_label);
    }

    // A replica with no entry leaves unchanged.
    @id(5) @name(".rewrite")
    table rewrite {
        key = {
            meta.rewrite_id : exact @name("rewrite_id");
            variant : exact @name("variant");
        }
        actions = { rewrite_link; rewrite_arp; rewrite_ipv4; rewrite_ipv6; @defaultonly NoAction; }
        const default_action = NoAction();
        size = FLOW_SLOTS;
    }

    apply {
        address_change = 0;
        r = NO_REWRITE;

        // As in Open vSwitch, protocol 0 stands for an unsound IP header, which is left alone.
        bool ip_rewritten = false;
        switch (rewrite.apply().action_run) {
            rewrite_arp: {
                CopyArp.apply(meta, r);
                RewriteArp.apply(hdr, meta, r);
            }
            rewrite_ipv4: {
                if (hdr.ipv4.isValid() && meta.key.nw_proto != 0) {
                    if (r.copies != 0) {
                        CopyIpv4.apply(meta, r);
                    }
                    RewriteIpv4.apply(hdr, r, address_change);
                    ip_rewritten = true;
                }
            }
            rewrite_ipv6: {
                if (hdr.ipv6.isValid() && meta.key.nw_proto != 0) {
                    if (r.copies != 0) {
                        CopyIpv6.apply(meta, r);
                    }
                    RewriteIpv6.apply(hdr, meta, r, address_change);
                    ip_rewritten = true;
                }
            }
        }
        if (ip_rewritten && (address_change != 0 || (r.tp_src_mask | r.tp_dst_mask) != 0)) {
            RewriteTransport.apply(hdr, meta, r, address_change);
        }
        if (hdr.nd.isValid()) {
            RewriteNd.apply(hdr, meta, variant);
        }
        if (r.copies != 0) {
            CopyLink.apply(hdr, meta, r);
        }
        RewriteVlan.apply(hdr, r);
    }
}
