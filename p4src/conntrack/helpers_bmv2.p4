// The controller is the helper: it gets each packet of a control connection, and enters those that it expects.

control ShowParent(in tuple_t parent, inout connection_key_t ct) {
    apply {
        ShowOrigin.apply(parent, ct);
        ct.flags = ct.flags & CT_INVALID != 0 ? ct.flags : ct.flags | CT_RELATED;
    }
}

#define PARENT_PARAMETERS bit<128> src, bit<128> dst, bit<16> src_port, bit<16> dst_port
#define PARENT {src, dst, src_port, dst_port, t.zone, t.protocol, t.kind}

// For a new connection. If it is expected, it starts with its parent's mark, label and translation.
control Inherit(inout metadata_t meta, in tuple_t t, in bool may_translate, inout binding_t binding) {
    bit<32> parent_end = 0;
    bit<64> expected_until = 0;
    tuple_t parent = t;
    binding_t inherited = binding;

    @id(44) @name(".inherit")
    action inherit(bit<32> end, bit<64> deadline, bit<8> nat, bit<128> address, bit<16> port, PARENT_PARAMETERS) {
        parent_end = end;
        expected_until = deadline;
        parent = PARENT;
        inherited = {nat, address, address, port, port};
    }

    @id(44) @name(".ct_expected")
    table ct_expected {
        key = { KEY_BUT_SOURCE_PORT(t) }
        actions = { inherit; @defaultonly NoAction; }
        const default_action = NoAction();
        size = CONNECTION_SLOTS;
    }

    // An expectation moves here when a connection has taken it, for the packet that is to claim the slot.
    @id(45) @name(".ct_heirs")
    table ct_heirs {
        key = { KEY(t) }
        actions = { inherit; @defaultonly NoAction; }
        const default_action = NoAction();
        size = CONNECTION_SLOTS;
    }

    apply {
        if (!ct_expected.apply().hit) {
            ct_heirs.apply();
        }
        bit<64> now;
        bit<64> parent_deadline;
        ct_now.read(now, 0);
        ct_records.read(parent_deadline, RECORD_OF(parent_end) + WORD_DEADLINE);
        if (expected_until > now && parent_deadline > now) {
            ReadMarkAndLabel.apply(parent_end, meta.key.ct);
            ShowParent.apply(parent, meta.key.ct);
            if (may_translate && inherited.flags != 0) {
                binding = inherited;
            }
        }
    }
}

// The controller does it afterwards. The few bytes are well within the slack of TCP's windows.
control RestoreAcknowledgment(inout headers_t hdr, in bit<32> end) {
    apply {}
}

control Help(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata,
             in tuple_t t, in bit<32> end, in bit<8> wanted_role, in bool translating) {
    bit<32> slot = end >> 1;
    bit<8> role = wanted_role;
    tuple_t parent = t;

    @id(45) @name(".is_related")
    action is_related(PARENT_PARAMETERS) {
        parent = PARENT;
    }

    @id(46) @name(".has_helper")
    action has_helper(bit<8> helper) {
        role = helper;
    }

    @id(46) @name(".ct_roles")
    table ct_roles {
        key = { slot : exact @name("slot"); }
        actions = { is_related; has_helper; @defaultonly NoAction; }
        const default_action = NoAction();
        size = CONNECTION_SLOTS;
    }

    apply {
        switch (ct_roles.apply().action_run) {
            is_related: {
                ShowParent.apply(parent, meta.key.ct);
            }
            default: {
                if (role != 0 && (hdr.tcp.isValid() || hdr.udp.isValid())) {
                    ASK(ASK_FOR_HELP);
                    hdr.ct_question.end = end;
                    hdr.ct_question.helper = role;
                    hdr.ct_question.translating = (bit<8>)(bit<1>)translating;
                }
            }
        }
    }
}
