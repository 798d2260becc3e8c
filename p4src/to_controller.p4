// Sends the packet to `port` alone and as it is, whatever its action list said.
action divert(inout metadata_t meta, inout standard_metadata_t standard_metadata, in bit<9> port) {
    standard_metadata.egress_spec = port;
    standard_metadata.mcast_grp = 0;
    meta.relabel_id = 0;
    meta.rewrite_id = 0;
    meta.end_id = 0;
}

control ToController(inout headers_t hdr, inout metadata_t meta,
                     inout standard_metadata_t standard_metadata, in bit<8> reason) {
    apply {
        divert(meta, standard_metadata, CPU_PORT);
        hdr.packet_in.setValid();
        hdr.packet_in.in_port = meta.key.in_port;
        hdr.packet_in.ticket = 0;
        hdr.packet_in.reason = reason;
        if (meta.later_pass != 0 || reason != REASON_MISS) {
            hdr.packet_in.reason = reason | WITH_CONTEXT;
            hdr.context_to_controller.setValid();
            hdr.context_to_controller.recirculations = meta.recirculations;
            hdr.context_to_controller.action_id = meta.action_id;
            hdr.context_to_controller.stage_argument = meta.stage_argument;
            hdr.context_to_controller.connection_memo = meta.connection_memo;
            hdr.context_to_controller.recirc_id = meta.key.recirc_id;
            hdr.context_to_controller.dp_hash = meta.key.dp_hash;
            hdr.context_to_controller.ct = meta.key.ct;
            hdr.context_to_controller.tunnel = meta.key.tunnel;
        }
    }
}
