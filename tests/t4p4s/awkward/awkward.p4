// What stock t4p4s gets wrong or lacks. Every frame goes back where it came from.

#include <core.p4>
#include <v1model.p4>

error { OddKind }

header kind_t { bit<3> kind; bit<45> skewed; bit<8> option_bytes; }
header wide_t { bit<4> nibble; bit<100> a; bit<72> b; bit<24> c; }
header option_t { varbit<168> bytes; }
header label_t { bit<15> value; bit<1> more; }
header pair_t { bit<16> left; bit<16> right; }
header report_t { bit<8> error_code; bit<16> narrow; bit<16> neighbour; bit<72> total; bit<16> last; }
header sums_t { bit<64> product; bit<100> shifted; bit<12> hashed; bit<8> wrong; bit<16> checksum; }

header filler_t { bit<128> a; bit<128> b; bit<128> c; bit<128> d; }

struct headers_t {
    kind_t kind;
    wide_t wide;
    option_t option;
    label_t[3] labels;
    pair_t first;
    pair_t second;
    pair_t third;
    report_t report;
    sums_t sums;
    filler_t[2] fillers;
}

struct metadata_t { bit<16> narrow; bit<16> neighbour; bit<16> last; }

parser AwkwardParser(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    state start {
        packet.extract(hdr.kind);
        verify(hdr.kind.kind != 7, error.OddKind);
        packet.extract(hdr.wide);
        packet.extract(hdr.option, (bit<32>)hdr.kind.option_bytes[4:0] * 8);
        transition select(hdr.kind.kind, packet.lookahead<bit<40>>()) {
            (0 &&& 4, _): label;
            (4, 1 &&& 1): pairs;
            (5, _): pairs;
        }
    }
    state label {
        packet.extract(hdr.labels.next);
        meta.last = (bit<16>)hdr.labels.last.value;
        transition select(hdr.labels.last.more) { 1: label; 0: pairs; }
    }
    state pairs {
        packet.extract(hdr.first);
        packet.extract(hdr.second);
        transition accept;
    }
}

control AwkwardIngress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    register<bit<72>>(4) totals;

    action mix(bit<100> with, bit<16> narrow) {
        meta.narrow = narrow;
        if (hdr.wide.a < with) {
            hdr.wide.a = with - hdr.wide.a;
        }
    }
    action rotate() {
        hdr.wide.b = hdr.wide.b << 37 | hdr.wide.b >> 35;
    }
    table choice {
        key = { hdr.wide.nibble : ternary; hdr.kind.skewed & 0x100000000001 : exact @name("ends"); }
        actions = { mix; rotate; }
        const entries = {
            (1 &&& 1, 1) : mix(0x80000000100000002ffffffff, 0xabcd);
            (0 &&& 2, 0x100000000000) : mix(0x70000000000000000000000ff, 7);
        }
        default_action = rotate();
    }

    apply {
        standard.egress_spec = standard.ingress_port;
        meta.neighbour = 0x1234;
        hdr.report.setValid();
        if (standard.parser_error == error.PacketTooShort) { hdr.report.error_code = 1; }
        else if (standard.parser_error == error.NoMatch) { hdr.report.error_code = 2; }
        else if (standard.parser_error == error.StackOutOfBounds) { hdr.report.error_code = 3; }
        else if (standard.parser_error == error.HeaderTooShort) { hdr.report.error_code = 4; }
        else if (standard.parser_error == error.OddKind) { hdr.report.error_code = 5; }
        else { hdr.report.error_code = 0; }
        if (hdr.wide.isValid()) {
            choice.apply();
            hdr.report.total = hdr.wide.b;  // which a read past the end must leave alone
            totals.read(hdr.report.total, (bit<32>)hdr.kind.kind);
            hdr.report.total = hdr.report.total + hdr.wide.b;
            totals.write((bit<32>)hdr.kind.kind, hdr.report.total);
            hdr.wide.c = hdr.wide.c * 3 - hdr.kind.skewed[36:13];
            if (hdr.wide.c[0:0] == 1) {
                hdr.third = hdr.first;
                hdr.option.setInvalid();
            }
        }
        hdr.sums.setValid();
        hdr.sums.wrong = (bit<8>)standard.checksum_error;
        if (hdr.second.isValid()) {
            bit<8> count = hdr.first.left[7:0];
            hdr.sums.product = (bit<64>)hdr.wide.a[31:0] * hdr.wide.b[63:0] + (bit<64>)(hdr.wide.c >> count[4:0]);
            hdr.sums.shifted = hdr.wide.a << count ^ hdr.wide.a >> count;
            hash(hdr.sums.hashed, HashAlgorithm.crc32, 12w5, { hdr.wide.a, 4w3, meta.narrow, hdr.third.left }, 13w999);
            if (count[0:0] == 1) {
                hdr.labels.pop_front(1);
            } else {
                hdr.labels.push_front(2);
            }
        }
        if (standard.packet_length[1:0] == 0) {  // more than the room before a frame
            hdr.fillers[0] = { 1, 2, 3, 0x0102030405060708090a0b0c0d0e0f10 };
            hdr.fillers[1] = hdr.fillers[0];
        }
        hdr.report.narrow = meta.narrow;
        hdr.report.neighbour = meta.neighbour;
        hdr.report.last = meta.last;
    }
}

control NoEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) { apply {} }

control Verify(inout headers_t hdr, inout metadata_t meta) {
    apply {
        verify_checksum(hdr.second.isValid(), { hdr.first.left }, hdr.second.left, HashAlgorithm.csum16);
    }
}

control Update(inout headers_t hdr, inout metadata_t meta) {
    apply {
        update_checksum_with_payload(hdr.second.isValid(), { hdr.wide.b, meta.last, hdr.third.right },
                                     hdr.sums.checksum, HashAlgorithm.csum16);
    }
}

// Not the order of the parser.
control AwkwardDeparser(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr.report);
        packet.emit(hdr.sums);
        packet.emit(hdr.fillers);
        packet.emit(hdr.second);
        packet.emit(hdr.wide);
        packet.emit(hdr.labels);
        packet.emit(hdr.kind);
        packet.emit(hdr.option);
        packet.emit(hdr.first);
        packet.emit(hdr.third);
    }
}

V1Switch(AwkwardParser(), Verify(), AwkwardIngress(), NoEgress(), Update(), AwkwardDeparser()) main;
