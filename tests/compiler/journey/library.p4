extern void p4vs_pause();

@p4vs_library("parking")
extern void parking_mix(in bit<128> wide, in order_t order, in stamp_t absent, out bool odd, inout bit<12> sum,
                        out bit<128> doubled);
@p4vs_library("parking") extern void parking_park();
@p4vs_library("parking") extern void parking_unpark();

control UseLibrary(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (hdr.order.way == Way.MIX) {
            bool odd;
            bit<128> doubled;
            bit<12> sum = (bit<12>)hdr.order.value;
            p4vs_pause();
            parking_mix((bit<128>)hdr.order.value << 90, hdr.order, hdr.stamp, odd, sum, doubled);
            p4vs_pause();
            hdr.stamp = { (bit<8>)(bit<1>)odd, (bit<16>)sum, doubled[106:91], 0, 0 };
        } else if (hdr.order.way == Way.PARK && meta.lost == 0) {
            meta.lost = hdr.order.count;
            parking_park();
            mark_to_drop(std);
        } else if (hdr.order.way == Way.PARK) {
            hdr.order.value = (bit<32>)meta.lost;
        } else if (hdr.order.way == Way.UNPARK) {
            parking_unpark();
        }
    }
}
