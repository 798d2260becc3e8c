// Fragments are tracked as one packet. The controller holds them until it has all, sends the whole through
// the same `ct` action, gets it back, and resumes each fragment after that action.

control Reassemble(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata,
                   in bit<16> zone) {
    apply {
        if (meta.key.nw_frag & FRAG_ANY != 0 && meta.detour.datagram == 0) {
            ASK(ASK_TO_HOLD);
            hdr.ct_question.zone = zone;
            AfterTracking.apply(hdr, meta, standard_metadata);
            exit;
        }
    }
}

// After any other question the controller splits it too.
control Refragment(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata) {
    apply {
        if (meta.detour.datagram != 0 && !hdr.ct_question.isValid()) {
            ASK(ASK_TO_SPLIT);
        }
    }
}
