// Many constructs in one program, so that they cost one build. The ingress port chooses the exercise.

#include <core.p4>
#include <v1model.p4>

#include "arithmetic.p4"
#include "hashes.p4"
#include "lookups.p4"
#include "shapes.p4"

enum bit<9> Exercise {
    ARITHMETIC = 1, LOOKUPS = 2, HASHES = 3, STACKS = 4, VARBITS = 5, UNIONS = 6, TUNNEL = 7
}

header shuffle_t {
    bit<4> operation;
    bit<4> index;
    bit<8> outcome;
}

header label_t {
    bit<15> value;
    bit<1> last;
}

struct headers_t {
    numbers_t numbers;
    lookup_t lookup;
    hashed_t hashed;
    shuffle_t shuffle;
    label_t[4] labels;
    sized_t a;
    sized_t b;
    either_t copy;
    either_t[2] pair;
    big_t big;
    tunnel_t tunnel;
    short_t inner;
    long_t never;
}

struct metadata_t {}

#define EXTRACT(name, T, W) packet.extract(hdr.numbers.name);

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    state start {
        transition select(std.ingress_port) {
            Exercise.ARITHMETIC: numbers;
            Exercise.LOOKUPS: lookup;
            Exercise.HASHES: hashed;
            Exercise.STACKS: shuffle;
            Exercise.VARBITS: varbits;
            Exercise.UNIONS: either;
            Exercise.TUNNEL: tunnel;
        }
    }

    state numbers {
        EACH_TYPE(EXTRACT)
        transition accept;
    }

    state lookup {
        packet.extract(hdr.lookup);
        transition accept;
    }

    state hashed {
        packet.extract(hdr.hashed);
        transition accept;
    }

    state shuffle {
        packet.extract(hdr.shuffle);
        transition select(hdr.shuffle.operation) {
            15: after_label;
            default: label;
        }
    }

    state label {
        packet.extract(hdr.labels.next);
        transition after_label;
    }

    state after_label {
        transition select(hdr.labels.last.last) {
            0: label;
            1: accept;
        }
    }

    state varbits {
        packet.extract(hdr.a, (bit<32>)packet.lookahead<bit<8>>() * 8);
        packet.extract(hdr.b, (bit<32>)packet.lookahead<bit<8>>() * 8);
        transition accept;
    }

    // This ends when the stack is full.
    state either {
        transition select(packet.lookahead<bit<1>>()) {
            0: short;
            1: long;
        }
    }

    state short {
        packet.extract(hdr.pair.next.short);
        transition either;
    }

    state long {
        packet.extract(hdr.pair.next.long);
        transition either;
    }

    state tunnel {
        packet.extract(hdr.tunnel);
        packet.extract(hdr.inner);
        transition accept;
    }
}

control Stacks(inout headers_t hdr, in error parser_error) {
    apply {
        if (parser_error == error.StackOutOfBounds) {
            hdr.shuffle.outcome = 1;
        } else if (parser_error == error.PacketTooShort) {
            hdr.shuffle.outcome = 2;
        } else if (hdr.shuffle.operation == 0) {
            hdr.labels.push_front(1);
            hdr.labels[0] = { 0x1234, 0 };
        } else if (hdr.shuffle.operation == 1) {
            hdr.labels.pop_front(2);
        } else if (hdr.shuffle.operation == 2) {
            hdr.labels[3] = hdr.labels[1];
            hdr.labels[0].setInvalid();
        } else {
            hdr.labels[hdr.shuffle.index].value = hdr.labels[hdr.shuffle.index].value + 1;
        }
    }
}

control Choose(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        std.egress_spec = std.ingress_port;
        switch ((Exercise)std.ingress_port) {
            Exercise.ARITHMETIC: { Arithmetic.apply(hdr.numbers); }
            Exercise.LOOKUPS: { Lookups.apply(hdr.lookup); }
            Exercise.HASHES: { Hashes.apply(hdr.hashed); }
            Exercise.STACKS: { Stacks.apply(hdr, std.parser_error); }
            Exercise.VARBITS: { Varbits.apply(hdr.a, hdr.b); }
            Exercise.UNIONS: { Unions.apply(hdr.pair[0], hdr.pair[1], hdr.copy); }
            Exercise.TUNNEL: { Decapsulate.apply(hdr.tunnel, hdr.inner, hdr.big, hdr.never); }
        }
    }
}

control Idle(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {}
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply {}
}

control Deparse(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr);
    }
}

V1Switch(Parse(), NoChecksum(), Choose(), Idle(), NoChecksum(), Deparse()) main;
