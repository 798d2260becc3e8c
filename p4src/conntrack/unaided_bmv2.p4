// bmv2 can neither hold a packet nor read a payload. So fragments are invalid there, and no connection has a helper.

control Reassemble(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata,
                   in bit<16> zone) {
    apply {}
}

control Refragment(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata) {
    apply {}
}

control Inherit(inout metadata_t meta, in tuple_t t, in bool may_translate, inout binding_t binding) {
    apply {}
}

control RestoreAcknowledgment(inout headers_t hdr, in bit<32> end) {
    apply {}
}

control Help(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata,
             in tuple_t t, in bit<32> end, in bit<8> wanted_role, in bool translating) {
    apply {}
}
