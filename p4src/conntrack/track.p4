// The connection tracker. It knows no connection, so it calls every packet invalid.
control Track(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata) {
    apply {
        meta.key.ct.flags = 0x30;
    }
}
