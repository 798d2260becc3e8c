// Each frame names a way to go: round again, through a meter, into a library or to the controller.

#include <core.p4>
#include <v1model.p4>

enum bit<8> Way {
    LOOP = 1, RESUBMIT = 2, TRUNCATE = 3, PACKET_METER = 4, BYTE_METER = 5, DIRECT_METER = 6, FAN_OUT = 7,
    CLOCK = 8, ASK = 9, MIX = 10, PARK = 11, UNPARK = 12
}

const bit<9> OUT_PORT = 1;
const bit<9> CPU_PORT = 510;

header order_t {
    bit<8> way;
    bit<8> count;
    bit<32> value;
}

// One is added in each pass, so the frame tells where it has been.
header stamp_t {
    bit<8> instance_type;
    bit<16> ingress_port;
    bit<16> length;
    bit<8> kept;
    bit<8> lost;
}

@controller_header("packet_in")
header packet_in_t {
    @p4vs_hold_ticket bit<32> ticket;
}

@controller_header("packet_out")
header packet_out_t {
    @p4vs_hold_ticket bit<32> ticket;
}

struct headers_t {
    packet_in_t packet_in;
    packet_out_t packet_out;
    order_t order;
    stamp_t stamp;
}

struct metadata_t {
    @field_list(1, 2) bit<8> kept;
    @field_list(2) bit<8> lost;  // by recirculation, but not by resubmission
    bool again;
}

#ifdef TARGET_BMV2
#include "no_library.p4"
#else
#include "library.p4"
#endif

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    state start {
        transition select(std.ingress_port) {
            CPU_PORT: from_controller;
            default: order;
        }
    }

    state from_controller {
        packet.extract(hdr.packet_out);
        transition order;
    }

    state order {
        packet.extract(hdr.order);
        transition accept;
    }
}

control Choose(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    meter(4, MeterType.packets) by_packets;
    meter(4, MeterType.bytes) by_bytes;
    direct_meter<bit<32>>(MeterType.packets) by_entry;
    register<bit<32>>(1) asked;
    bit<32> colour = 9;

    action mark() {
        by_entry.read(colour);
    }

    table policed {
        key = { hdr.order.count : exact @name("count"); }
        actions = { mark; }
        meters = by_entry;
    }

    @p4vs_hold_by(count)
    table known {
        key = { hdr.order.count : exact @name("count"); }
        actions = { NoAction; }
    }

    action stamp() {
        hdr.stamp = { (bit<8>)std.instance_type, (bit<16>)std.ingress_port, (bit<16>)std.packet_length,
                      meta.kept, meta.lost };
        meta.kept = meta.kept + 1;
        meta.lost = meta.lost + 1;
    }

    apply {
        std.egress_spec = OUT_PORT;
        hdr.packet_out.setInvalid();
        if (hdr.order.way == Way.LOOP) {
            meta.again = meta.kept < hdr.order.count;
            stamp();
        } else if (hdr.order.way == Way.RESUBMIT) {
            hdr.order.value = hdr.order.value + 1;
            if (meta.kept < hdr.order.count) {
                resubmit_preserving_field_list(2);
            }
            stamp();
        } else if (hdr.order.way == Way.PACKET_METER) {
            by_packets.execute_meter((bit<32>)hdr.order.count, hdr.order.value);
        } else if (hdr.order.way == Way.BYTE_METER) {
            by_bytes.execute_meter((bit<32>)hdr.order.count, hdr.order.value);
        } else if (hdr.order.way == Way.DIRECT_METER) {
            policed.apply();
            hdr.order.value = colour;
        } else if (hdr.order.way == Way.FAN_OUT && meta.kept < hdr.order.count) {
            meta.kept = meta.kept + 1;
            std.mcast_grp = 1;
        } else if (hdr.order.way == Way.CLOCK) {
            hdr.order.value = (bit<32>)std.ingress_global_timestamp;
        } else if (hdr.order.way == Way.ASK && meta.kept == 0) {
            meta.kept = 7;
            meta.again = true;
        } else if (hdr.order.way == Way.ASK) {
            // In its second pass the frame takes a number, once, and then needs an entry.
            asked.read(hdr.order.value, 0);
            asked.write(0, hdr.order.value + 1);
            stamp();
            if (known.apply().miss) {
                hdr.packet_in = { 0 };
                hdr.stamp.setInvalid();
                std.egress_spec = CPU_PORT;
            }
        } else {
            UseLibrary.apply(hdr, meta, std);
        }
    }
}

control Leave(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (std.egress_rid != 0) {
            hdr.order.value = hdr.order.value << 4 | (bit<32>)std.egress_rid;
            meta.again = std.egress_port != OUT_PORT;
        }
        if (hdr.order.way == Way.TRUNCATE) {
            truncate((bit<32>)hdr.order.count);
            truncate(hdr.order.value);
        }
        if (meta.again) {
            recirculate_preserving_field_list(1);
        }
    }
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply {}
}

control Deparse(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr);
    }
}

V1Switch(Parse(), NoChecksum(), Choose(), Leave(), NoChecksum(), Deparse()) main;
