// Headers whose shape the packet decides: varbits, unions, and headers that come and go.

header sized_t {
    bit<8> length;
    varbit<64> body;
    bit<8> trailer;
}

control Varbits(inout sized_t a, inout sized_t b) {
    apply {
        if (a.body == b.body) {
            a.trailer = a.trailer + b.trailer;
        } else {
            varbit<64> spare = a.body;
            a.body = b.body;
            b.body = spare;
            b.trailer = a.trailer;
        }
    }
}

header short_t {
    bit<8> value;
}

header long_t {
    bit<16> value;
}

header_union either_t {
    short_t short;
    long_t long;
}

control Unions(inout either_t first, inout either_t second, inout either_t copy) {
    apply {
        copy = first;
        if (second.short.isValid()) {
            bit<16> widened = (bit<16>)second.short.value;
            second.long = { widened };
        }
    }
}

header tunnel_t {
    bit<8> inner_type;
    bit<8> grow;
}

header big_t {
    bit<8> first;
    bit<1592> zeros;
}

control Decapsulate(inout tunnel_t tunnel, inout short_t inner, inout big_t big, inout long_t never) {
    apply {
        tunnel.setInvalid();
        never.value = never.value + 1;
        inner.value = tunnel.inner_type + never.value[7:0];
        if (tunnel.grow != 0) {
            big.setValid();
            big.first = tunnel.grow;
        }
    }
}
