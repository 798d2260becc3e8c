// Fragments are tracked as one packet. The runtime holds them until it has all, and then two more passes
// resume at the same `ct` action: first the whole datagram's, and then each fragment's.

const bit<32> NO_DATAGRAM = 0;
const bit<32> UNSOUND_FRAGMENT = 1;

// `datagram` is one of the above, or the one that this fragment has completed.
@p4vs_library("conntrack")
extern void ct_hold_fragment(in ipv4_t ipv4, in ipv6_t ipv6, in bit<16> zone, out bit<32> datagram);

@p4vs_library("conntrack")
extern void ct_send_whole(in ipv4_t ipv4, in ipv6_t ipv6, in bit<32> datagram);

@p4vs_library("conntrack")
extern void ct_send_fragments(in ipv4_t ipv4, in ipv6_t ipv6, in bit<32> datagram);

// Takes a sound fragment out of this pass.
control Reassemble(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata,
                   in bit<16> zone) {
    apply {
        if (meta.key.nw_frag & FRAG_ANY != 0 && meta.detour.datagram == NO_DATAGRAM) {
            bit<32> datagram;
            ct_hold_fragment(hdr.ipv4, hdr.ipv6, zone, datagram);
            if (datagram != UNSOUND_FRAGMENT) {
                if (datagram != NO_DATAGRAM) {
                    meta.later_pass = 1;
                    meta.detour.datagram = datagram;
                    ct_send_whole(hdr.ipv4, hdr.ipv6, datagram);
                }
                mark_to_drop(standard_metadata);
                exit;
            }
        }
    }
}

// Puts its fragments in the place of a whole datagram that has been tracked.
control Refragment(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata) {
    apply {
        if (meta.detour.datagram != NO_DATAGRAM) {
            bit<32> datagram = meta.detour.datagram;
            meta.detour = {NO_DATAGRAM, 1};
            ct_send_fragments(hdr.ipv4, hdr.ipv6, datagram);
            mark_to_drop(standard_metadata);
            exit;
        }
    }
}
