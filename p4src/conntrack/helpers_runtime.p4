// A helper reads a control connection, and expects the connections that it announces. Those are related to it.
// Payloads are beyond the program's reach, so the runtime does the reading and rewriting.

// What a connection is to the helpers.
const bit<8> ROLE_NONE = 0;
const bit<8> ROLE_FTP = 1;
const bit<8> ROLE_TFTP = 2;
const bit<8> ROLE_RELATED = 3;

// What a helper made of a packet.
const bit<8> HELP_DONE = 0;
const bit<8> HELP_INVALID = 1;
const bit<8> HELP_RESENT = 2;  // its length has changed, so a copy takes its place

// `parent` is 0 if the tuple is not expected. `nat` is what takes it to the host that announced it, or 0.
@p4vs_library("conntrack")
extern void ct_find_expectation(TUPLE_PARAMETERS, out bit<32> parent, out bit<8> nat, out bit<128> address,
                                out bit<16> port);

// The original tuple of the connection, or of its parent if it is related.
@p4vs_library("conntrack")
extern void ct_read_origin(in bit<32> end, out bit<128> src, out bit<128> dst,
                           out bit<16> src_port, out bit<16> dst_port);

// Gives the connection the role `wanted` if it has none yet.
@p4vs_library("conntrack")
extern void ct_settle_role(in bit<32> end, in bit<8> wanted, out bit<8> role);

@p4vs_library("conntrack")
extern void ct_restore_acknowledgment(inout tcp_t tcp, in bit<32> end);

@p4vs_library("conntrack")
extern void ct_help(in ipv4_t ipv4, in ipv6_t ipv6, inout tcp_t tcp, in bit<16> length, in bit<32> end,
                    in bool valid, in bool translating, out bit<8> outcome);

control ShowParent(in bit<32> end, in tuple_t t, inout connection_key_t ct) {
    apply {
        tuple_t origin = t;
        ct_read_origin(end, origin.src, origin.dst, origin.src_port, origin.dst_port);
        ShowOrigin.apply(origin, ct);
        ct.flags = ct.flags & CT_INVALID != 0 ? ct.flags : ct.flags | CT_RELATED;
    }
}

// For a new connection. If it is expected, it starts with its parent's mark, label and translation.
control Inherit(inout metadata_t meta, in tuple_t t, in bool may_translate, inout binding_t binding) {
    apply {
        bit<32> parent;
        bit<8> nat;
        bit<128> address;
        bit<16> port;
        ct_find_expectation(TUPLE(t), parent, nat, address, port);
        if (parent != 0) {
            ReadMarkAndLabel.apply(parent, meta.key.ct);
            ShowParent.apply(parent, t, meta.key.ct);
            if (may_translate && nat != 0) {
                binding = {nat, address, address, port, port};
            }
        }
    }
}

// Where a helper has changed the length of the text, this counts again as the text's sender does.
control RestoreAcknowledgment(inout headers_t hdr, in bit<32> end) {
    apply {
        ct_restore_acknowledgment(hdr.tcp, end);
    }
}

// For a packet that is otherwise done. `translating` says that this `ct` action has translated it.
control Help(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata,
             in tuple_t t, in bit<32> end, in bit<8> wanted_role, in bool translating) {
    apply {
        bit<8> role;
        ct_settle_role(end, wanted_role, role);
        if (role != ROLE_NONE) {
            if (role == ROLE_RELATED) {
                ShowParent.apply(end, t, meta.key.ct);
            } else if (meta.ct.quoted_protocol == 0 && (translating || meta.key.ct.flags & CT_NAT == 0)) {
                bit<8> outcome;
                meta.later_pass = 1;
                meta.detour.tracked = 1;
                ct_help(hdr.ipv4, hdr.ipv6, hdr.tcp, meta.transport_length, end,
                        meta.key.ct.flags & CT_INVALID == 0, translating, outcome);
                if (outcome == HELP_RESENT) {
                    mark_to_drop(standard_metadata);
                    exit;
                } else if (outcome == HELP_INVALID) {
                    meta.key.ct.flags = meta.key.ct.flags | CT_INVALID;
                }
            }
        }
    }
}
