// What v1model cannot do for connections, with the controller's help (targets/bmv2/p4vs_bmv2/conntrack/).
//
// The controller reserves a slot for a connection and enters both its tuples. The packet that asked for it
// then claims the slot, and from there on the record is the program's alone.

#define CONNECTION_SLOTS 16384

@id(32) @name(".ct_records") register<bit<64>>(CONNECTION_SLOTS * RECORD_WORDS) ct_records;
// Which connection a record is about. Until it is claimed, that is still the slot's last one.
@id(33) @name(".ct_serials") register<bit<32>>(CONNECTION_SLOTS) ct_serials;
// The present packet's time. Ingress is one thread.
@id(34) @name(".ct_now") register<bit<64>>(1) ct_now;

#include "questions_bmv2.p4"
#include "checksums_bmv2.p4"

bit<64> connection_clock(in standard_metadata_t standard_metadata) {
    bit<64> now;
    ct_now.read(now, 0);
    return now;
}

control BeforeTracking(in standard_metadata_t standard_metadata) {
    bit<64> now = (bit<64>)standard_metadata.ingress_global_timestamp;

    @id(40) @name(".set_ct_time")
    action set_ct_time(bit<64> microseconds) {
        now = microseconds;
    }

    // For a replay, which goes by the captures' clock.
    @id(40) @name(".ct_clock")
    table ct_clock {
        actions = { set_ct_time; NoAction; }
        default_action = NoAction();
    }

    apply {
        ct_clock.apply();
        ct_now.write(0, now);
    }
}

#define KEY_BUT_SOURCE_PORT(t) \
    t.src : exact @name("src"); \
    t.dst : exact @name("dst"); \
    t.dst_port : exact @name("dst_port"); \
    t.zone : exact @name("zone"); \
    t.protocol : exact @name("protocol"); \
    t.kind : exact @name("kind");
#define KEY(t) KEY_BUT_SOURCE_PORT(t) t.src_port : exact @name("src_port");

// bmv2 cannot apply a table twice, so each search has a copy of its own.
#define SEARCH(Control, number, table_name, action_name) \
    control Control(in tuple_t t, inout connection_t c, inout bit<32> serial) { \
        @id(number) @name(action_name) \
        action found(bit<32> end, bit<32> connection_serial, bit<8> nat, bit<128> src, bit<128> dst, \
                     bit<16> src_port, bit<16> dst_port) { \
            serial = connection_serial; \
            c = {end, nat, {src, dst, src_port, dst_port, 0, 0, 0}}; \
        } \
        @id(number) @name(table_name) \
        table ends { \
            key = { KEY(t) } \
            actions = { found; @defaultonly NoAction; } \
            const default_action = NoAction(); \
            size = 2 * CONNECTION_SLOTS; \
        } \
        apply { \
            c.end = 0; \
            ends.apply(); \
        } \
    }

SEARCH(SearchToFind, 41, ".ct_ends_to_find", ".end_to_find")
SEARCH(SearchToRecall, 42, ".ct_ends_to_recall", ".end_to_recall")
SEARCH(SearchToClaim, 43, ".ct_ends_to_claim", ".end_to_claim")

// Forgets an end whose connection is past its deadline. The deadline of one that is not `claimed` means nothing.
control CheckEnd(inout connection_t c, in bit<32> serial, out bool claimed) {
    apply {
        bit<32> owner;
        bit<64> deadline;
        bit<64> now;
        ct_serials.read(owner, c.end >> 1);
        ct_records.read(deadline, RECORD_OF(c.end) + WORD_DEADLINE);
        ct_now.read(now, 0);
        claimed = owner == serial;
        if (claimed && deadline <= now) {
            c.end = 0;
        }
    }
}

#define FIND(Control, Search) \
    control Control(in tuple_t t, inout connection_t c) { \
        apply { \
            bit<32> serial = 0; \
            bool claimed; \
            Search.apply(t, c, serial); \
            CheckEnd.apply(c, serial, claimed); \
            if (!claimed) { \
                c.end = 0; \
            } \
        } \
    }

FIND(FindConnection, SearchToFind)
FIND(FindRecalledConnection, SearchToRecall)

control PrefetchConnection(in tuple_t t) {
    apply {}
}

// Leaves the record to the caller. With no connection, the tuple was taken or the controller is asked.
control InsertConnection(inout headers_t hdr, in tuple_t t, in binding_t b, inout connection_t c,
                         out bit<8> refusal) {
    apply {
        refusal = 0;
        bit<32> serial = 0;
        bool claimed;
        SearchToClaim.apply(t, c, serial);
        CheckEnd.apply(c, serial, claimed);
        if (c.end == 0) {
            hdr.ct_question.setValid();
            hdr.ct_question = {ASK_FOR_SLOT, 0, 0, 0, 0, 0,
                               t.src, t.dst, t.src_port, t.dst_port, t.zone, t.protocol, t.kind,
                               b.flags, b.first_address, b.last_address, b.first_port, b.last_port};
        } else if (claimed || c.end & 1 != 0) {
            c.end = 0;
        } else {
            ct_serials.write(c.end >> 1, serial);
        }
    }
}
