header lookup_t {
    bit<12> narrow;
    bit<100> wide;
    bit<16> written;
    bit<8> first;
    bit<8> longest;
}

control Lookups(inout lookup_t h) {
    direct_counter(CounterType.packets_and_bytes) hits;

    action set_written(bit<16> value) { h.written = value; }
    action set_first(bit<8> value) { h.first = value; }
    action set_longest(bit<8> value) { h.longest = value; }

    table written {
        key = {
            h.narrow : ternary @name("narrow");
            h.wide : ternary @name("wide");
        }
        actions = { set_written; }
        default_action = set_written(0xffff);
        counters = hits;
    }

    table first {
        key = {
            h.narrow[3:0] : ternary;
            h.narrow[5:4] : optional;
        }
        actions = { set_first; }
        const entries = {
            (1 &&& 1, 2) : set_first(1);
            (2 &&& 2, _) : set_first(2);
            (3, _) : set_first(3);
            (_, 0) : set_first(4);
        }
        const default_action = set_first(5);
    }

    table longest {
        key = { h.narrow : lpm; }
        actions = { set_longest; }
        const entries = {
            0x800 &&& 0x800 : set_longest(1);
            0xe00 &&& 0xe00 : set_longest(3);
            0xc00 &&& 0xc00 : set_longest(2);
            _ : set_longest(0);
        }
    }

    apply {
        written.apply();
        first.apply();
        longest.apply();
    }
}
