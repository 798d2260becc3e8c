control UseLibrary(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {}
}
