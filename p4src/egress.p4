// Changes each replica, and takes it to its end.

#include "relabel.p4"
#include "rewrite_replica.p4"
#include "ends.p4"

control RewriteEgress(inout headers_t hdr, inout metadata_t meta,
                      inout standard_metadata_t standard_metadata) {
    apply {
        // The low byte of a replica's instance picks its variant; a lone output has variant 0.
        bit<8> variant = standard_metadata.egress_rid[7:0];
        // A tunnel's own passes have no Ethernet header, and saying so spares other frames checks in C.
        if (meta.relabel_id != 0 && hdr.ethernet.isValid()) {
            Relabel.apply(hdr, meta, variant);
        }
        if (meta.rewrite_id != 0 && hdr.ethernet.isValid()) {
            RewriteReplica.apply(hdr, meta, variant);
        }
        if (meta.end_id != 0) {
            EndReplica.apply(meta, standard_metadata, variant);
        }
        if (meta.another_pass != 0) {
            events.count(EVENT_RECIRCULATION);
            meta.later_pass = 1;
            recirculate_preserving_field_list(CARRIED);
        }
    }
}
