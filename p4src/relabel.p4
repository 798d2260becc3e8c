// Pops up to three MPLS entries, and then pushes up to three.

control Relabel(inout headers_t hdr, in metadata_t meta, in bit<8> variant) {
    bit<8> pop_count = 0;
    bit<8> push_count = 0;
    bit<16> new_type = 0;

    // `entry0` ends up outermost. The deparser leaves out those past `pushes`.
    @id(16) @name(".change_labels")
    action change_labels(bit<8> pops, bit<8> pushes, bit<32> entry0, bit<32> entry1, bit<32> entry2,
                         bit<16> eth_type) {
        pop_count = pops;
        push_count = pushes;
        new_type = eth_type;
        hdr.pushed_label0 = { entry0 };
        hdr.pushed_label1 = { entry1 };
        hdr.pushed_label2 = { entry2 };
    }

    @id(7) @name(".relabel")
    table relabel {
        key = {
            meta.relabel_id : exact @name("relabel_id");
            variant : exact @name("variant");
        }
        actions = { change_labels; @defaultonly NoAction; }
        const default_action = NoAction();
        size = FLOW_SLOTS;
    }

    apply {
        if (!relabel.apply().hit) {
            return;
        }
        // As in Open vSwitch, an untagged 802.3 frame gets the type in place of its length,
        // unless entries are only replaced.
        bool pops_nothing = pop_count != 0 && push_count == 0 && !hdr.label0.isValid();
        bool replaces = pop_count != 0 && pop_count == push_count && hdr.snap.isValid() && hdr.snap.eth_type == new_type;
        if (!pops_nothing && !replaces) {
            if (!hdr.vlan.isValid()) {
                hdr.ethernet.eth_type = new_type;
            } else if (hdr.snap.isValid()) {
                hdr.snap.eth_type = new_type;
            } else if (hdr.inner_vlan.isValid()) {
                hdr.inner_vlan.eth_type = new_type;
            } else {
                hdr.vlan.eth_type = new_type;
            }
        }
        if (pop_count > 0) { hdr.label0.setInvalid(); }
        if (pop_count > 1) { hdr.label1.setInvalid(); }
        if (pop_count > 2) { hdr.label2.setInvalid(); }
        if (push_count < 1) { hdr.pushed_label0.setInvalid(); }
        if (push_count < 2) { hdr.pushed_label1.setInvalid(); }
        if (push_count < 3) { hdr.pushed_label2.setInvalid(); }
    }
}
