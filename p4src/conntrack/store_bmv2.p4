// bmv2 has no store of connections: it finds none, and refuses every new one.

@id(32) @name(".ct_records") register<bit<64>>(RECORD_WORDS) ct_records;

bit<64> connection_clock(in standard_metadata_t standard_metadata) {
    return (bit<64>)standard_metadata.ingress_global_timestamp;
}

control PrefetchConnection(in tuple_t t) {
    apply {}
}

control FindConnection(in tuple_t t, inout connection_t c) {
    apply {
        c.end = 0;
    }
}

control InsertConnection(in tuple_t t, in binding_t b, inout connection_t c, out bit<8> refusal) {
    apply {
        refusal = REFUSED_TABLE_FULL;
    }
}

control VerifyChecksums(inout headers_t hdr, inout metadata_t meta, inout bool sound) {
    apply {}
}

control SetSctpPorts(inout headers_t hdr, inout metadata_t meta, in bit<16> src_port, in bit<16> dst_port) {
    apply {}
}
