// A fence is a packet-out that stays behind all that entered before it, and then returns to the controller.
//
// It follows the packets that recirculate through as many passes as they can have. bmv2 has four egress
// threads, each for every fourth port, so its last passes go through each of them.

const bit<8> FENCE_PASSES = 60;
const bit<8> EGRESS_THREADS = 4;

control Fence(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata) {
    apply {
        meta.fence_passes = meta.fence_passes - 1;
        if (meta.fence_passes == 0) {
            ToController.apply(hdr, meta, standard_metadata, REASON_FENCE);
        } else {
            meta.another_pass = 1;
            standard_metadata.egress_spec = NO_PORT;
            if (meta.fence_passes < EGRESS_THREADS) {
                standard_metadata.egress_spec = (bit<9>)meta.fence_passes;
            }
        }
    }
}
