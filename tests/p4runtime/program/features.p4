// One of each thing that P4Runtime can address and p4src/ lacks.
//
// A packet-out's `probe` is the key of the tables, and comes back as a packet-in
// with the `result` of the table that `choice` names.

#include <core.p4>
#include <v1model.p4>

const bit<9> CPU_PORT = 510;

@controller_header("packet_out")
header packet_out_t {
    bit<4> choice;
    bit<12> small;
    bit<32> probe;
}

@controller_header("packet_in")
header packet_in_t {
    bit<16> result;
    bit<16> instance;
}

struct headers_t {
    packet_out_t packet_out;
    packet_in_t packet_in;
}

struct metadata_t {
    bit<16> result;
    bit<128> wide;
}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    state start {
        packet.extract(hdr.packet_out);
        transition accept;
    }
}

control Choose(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    @name(".cells") counter(8, CounterType.packets_and_bytes) cells;
    @name(".memory") register<bit<12>>(8) memory;
    @name(".counted_hits") direct_counter(CounterType.packets_and_bytes) counted_hits;
    @name(".fixed_hits") direct_counter(CounterType.packets_and_bytes) fixed_hits;

    @name(".answer") action answer(bit<12> value) {
        meta.result = (bit<16>)value;
    }
    @name(".add") action add(bit<12> left, bit<128> right) {
        meta.result = (bit<16>)left + right[15:0];
    }
    @name(".only_default") action only_default() {
        meta.result = 1;
    }
    @name(".only_entry") action only_entry() {
        meta.result = 2;
    }

    @name(".plain") table plain {
        key = { hdr.packet_out.probe : exact @name("probe"); }
        actions = { answer; add; @defaultonly only_default; @tableonly only_entry; }
        default_action = answer(99);
        size = 16384;
    }
    @name(".prefixes") table prefixes {
        key = { hdr.packet_out.probe : lpm @name("probe"); }
        actions = { answer; NoAction; }
        const default_action = NoAction();
    }
    @name(".ranked") table ranked {
        key = {
            hdr.packet_out.probe : ternary @name("probe");
            hdr.packet_out.small : optional @name("small");
            meta.wide : ternary @name("wide");
        }
        actions = { answer; add; NoAction; }
    }
    @name(".counted") table counted {
        key = { hdr.packet_out.small : exact @name("small"); }
        actions = { answer; NoAction; }
        counters = counted_hits;
        size = 4;
    }
    @name(".ageing") table ageing {
        key = { hdr.packet_out.probe : exact @name("probe"); }
        actions = { answer; NoAction; }
        support_timeout = true;
    }
    @name(".fixed") table fixed {
        key = { hdr.packet_out.probe : ternary @name("probe"); }
        actions = { answer; NoAction; }
        counters = fixed_hits;
        const entries = {
            0x11 &&& 0xff : answer(1);
            0x01 &&& 0x0f : answer(2);
        }
    }
    @name(".keyless") table keyless {
        actions = { answer; NoAction; }
    }

    apply {
        bit<4> choice = hdr.packet_out.choice;
        bit<32> index = hdr.packet_out.probe & 7;
        meta.wide = (bit<128>)hdr.packet_out.probe;
        standard.egress_spec = CPU_PORT;
        if (choice == 0) {
            plain.apply();
        } else if (choice == 1) {
            prefixes.apply();
        } else if (choice == 2) {
            ranked.apply();
        } else if (choice == 3) {
            counted.apply();
        } else if (choice == 4) {
            ageing.apply();
        } else if (choice == 5) {
            fixed.apply();
        } else if (choice == 6) {
            keyless.apply();
        } else if (choice == 7) {
            cells.count(index);
        } else if (choice == 8) {
            bit<12> before;
            memory.read(before, index);
            memory.write(index, hdr.packet_out.small);
            meta.result = (bit<16>)before;
        } else if (choice == 9) {
            standard.mcast_grp = hdr.packet_out.probe[15:0];
        }
    }
}

control Answer(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    apply {
        hdr.packet_in.setValid();
        hdr.packet_in.result = meta.result;
        hdr.packet_in.instance = standard.egress_rid;
    }
}

control Deparse(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr.packet_in);
    }
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply {}
}

V1Switch(Parse(), NoChecksum(), Choose(), Answer(), NoChecksum(), Deparse()) main;
