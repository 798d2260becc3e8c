// No header at all, and names that would be code if they reached C as they are.

#include <core.p4>
#include <v1model.p4>

struct nothing_t {}

parser Parse(packet_in packet, out nothing_t hdr, inout nothing_t meta, inout standard_metadata_t std) {
    state start {
        transition accept;
    }
}

control Patch(inout nothing_t hdr, inout nothing_t meta, inout standard_metadata_t std) {
    @name(".return; */ %s??/ é")
    action connect(bit<9> goto) {
        std.egress_spec = goto;
    }

    @name(".} #error 😀")
    table panel {
        key = { std.ingress_port : exact @name("while (1)"); }
        actions = { connect; }
        default_action = connect(511);
    }

    apply {
        panel.apply();
    }
}

control Idle(inout nothing_t hdr, inout nothing_t meta, inout standard_metadata_t std) {
    apply {}
}

control NoChecksum(inout nothing_t hdr, inout nothing_t meta) {
    apply {}
}

control Deparse(packet_out packet, in nothing_t hdr) {
    apply {}
}

V1Switch(Parse(), NoChecksum(), Patch(), Idle(), NoChecksum(), Deparse()) main;
