// The `ct` action: finds the packet's connection, moves it on or makes it, and translates addresses.

#include "tuple.p4"
#include "connection.p4"
#ifdef TARGET_BMV2
#include "store_bmv2.p4"
#else
#include "store_runtime.p4"
#endif
#include "tcp.p4"
#include "transitions.p4"
#include "nat.p4"
#ifdef TARGET_BMV2
#include "fragments_bmv2.p4"
#include "helpers_bmv2.p4"
#else
#include "fragments_runtime.p4"
#include "helpers_runtime.p4"
#endif

#define MAX_TRACKS 65536

const bit<8> TRACK_COMMIT = 0x01;
const bit<8> TRACK_FORCE = 0x02;
const bit<8> TRACK_NAT = 0x04;
const bit<8> TRACK_AFRESH = 0x08;  // ct_clear came first
const bit<8> TRACK_MARKS = 0x10;   // there is an entry in `ct_marks`
#define TRACK_ROLE(flags) ((flags) >> 5)  // the helper that `alg` names

// Finds the connection, and shows its origin; with none, the packet is its own origin.
// A packet that was `translated` in this zone has the reverse of its connection's opposite tuple.
control Locate(inout metadata_t meta, in tuple_t t, in bool translated, in bit<8> flags, inout connection_t c) {
    apply {
        tuple_t sought = t;
        if (translated) {
            Reverse.apply(sought);
        }
        FindConnection.apply(sought, c);
        bit<32> found = c.end;
        if (translated) {
            if (found != 0) {
                c.end = found ^ 1;
            } else if (flags & TRACK_NAT == 0) {
                // Rules have rewritten it since, but it still shows its origin.
                sought = t;
                RecallOrigin.apply(meta.key.ct, sought);
                FindRecalledConnection.apply(sought, c);
                found = c.end;
            }
        }

        if (found == 0) {
            sought = t;
        } else if (found & 1 != 0) {
            Reverse.apply(sought);
            if (c.nat != 0) {
                sought.src = c.opposite.src;
                sought.dst = c.opposite.dst;
                sought.src_port = c.opposite.src_port;
                sought.dst_port = c.opposite.dst_port;
            }
        }
        ShowOrigin.apply(sought, meta.key.ct);
    }
}

// For a packet that has no connection.
control Begin(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata,
              in tuple_t t, in bit<8> flags, inout connection_t c) {
    binding_t binding;

    @id(33) @name(".bind")
    action bind(bit<8> nat_flags, bit<128> first_address, bit<128> last_address, bit<16> first_port,
                bit<16> last_port) {
        binding = {nat_flags, first_address, last_address, first_port, last_port};
    }

    @id(33) @name(".ct_bindings")
    table ct_bindings {
        key = { meta.stage_argument : exact @name("track_id"); }
        actions = { bind; }
        const default_action = bind(0, 0, 0, 0, 0);
        size = MAX_TRACKS;
    }

    apply {
        meta.key.ct.mark = 0;
        meta.key.ct.label = 0;
        bool may;
        MayOpen.apply(hdr, t, may);
        meta.key.ct.flags = may ? CT_NEW : CT_INVALID;
        bool commits = may && flags & TRACK_COMMIT != 0;
        binding = {0, 0, 0, 0, 0};
        if (commits) {
            ct_bindings.apply();
        }
        if (may) {
            Inherit.apply(meta, t, flags & TRACK_NAT != 0, binding);
        }
        if (commits) {
            bit<8> refusal;
            InsertConnection.apply(hdr, t, binding, c, refusal);
            if (c.end != 0) {
                Open.apply(hdr, meta, c.end, connection_clock(standard_metadata));
                WriteMarkAndLabel.apply(c.end, meta.key.ct);
            } else if (refusal == REFUSED_TABLE_FULL) {
                DISCARD(EVENT_CT_TABLE_FULL);
            } else if (refusal == REFUSED_ZONE_FULL) {
                DISCARD(EVENT_CT_ZONE_FULL);
            } else if (refusal == REFUSED_NAT_SPENT) {
                DISCARD(EVENT_CT_NAT_SPENT);
            }
        }
    }
}

control Mark(inout metadata_t meta, in bit<32> end) {
    @id(34) @name(".set_marks")
    action set_marks(bit<32> mark, bit<32> mark_mask, bit<128> label, bit<128> label_mask) {
        meta.key.ct.mark = meta.key.ct.mark & ~mark_mask | mark;
        meta.key.ct.label = meta.key.ct.label & ~label_mask | label;
    }

    @id(34) @name(".ct_marks")
    table ct_marks {
        key = { meta.stage_argument : exact @name("track_id"); }
        actions = { set_marks; @defaultonly NoAction; }
        const default_action = NoAction();
        size = MAX_TRACKS;
    }

    apply {
        ct_marks.apply();
        WriteMarkAndLabel.apply(end, meta.key.ct);
    }
}

control TrackPacket(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata,
                    in bit<16> zone, in bit<8> flags) {
    apply {
        bool verified = meta.key.ct.flags & (CT_TRACKED | CT_INVALID) == CT_TRACKED;
        // Within a zone, one `ct` builds on the last.
        if (zone != meta.key.ct.zone || flags & TRACK_AFRESH != 0) {
            meta.key.ct.flags = 0;
            meta.key.ct.zone = zone;
            meta.connection_memo = 0;
        }

        tuple_t t;
        bool sound;
        ReadTuple.apply(hdr, meta, t, sound);
        if (sound && !verified) {
            VerifyChecksums.apply(hdr, meta, standard_metadata, sound);
        }
        if (!sound) {
            meta.key.ct = {CT_TRACKED | CT_INVALID, zone, 0, 0, 0, 0, 0, 0, 0, 0, 0};
            meta.connection_memo = 0;
            return;
        }

        if (meta.key.ct.flags == 0) {
            PrefetchConnection.apply(t);
        }
        connection_t c = {0, 0, {0, 0, 0, 0, 0, 0, 0}};
        Locate.apply(meta, t, meta.key.ct.flags & CT_NAT != 0, flags, c);
        if (c.end != 0) {
            bool forced = flags & TRACK_FORCE != 0;
            bit<8> nat_done = meta.key.ct.flags & CT_NAT;
            bool translated = nat_done != 0;
            bool turns = forced && c.end & 1 != 0;
            if (c.nat != 0 && flags & TRACK_NAT != 0 && !translated && !turns) {
                RestoreAcknowledgment.apply(hdr, c.end);
            }
            if (turns) {
                Close.apply(c);
            } else if (forced || c.end != meta.connection_memo) {  // or the last `ct` has followed this packet
                Follow.apply(hdr, meta, c, connection_clock(standard_metadata));
            }
            if (c.end == 0) {
                ShowOrigin.apply(t, meta.key.ct);
            } else if (translated) {
                c.nat = 0;
                if (flags & TRACK_NAT != 0) {  // an invalid packet has just lost these
                    meta.key.ct.flags = meta.key.ct.flags | nat_done;
                }
            }
        }
        if (c.end != 0) {
            ReadMarkAndLabel.apply(c.end, meta.key.ct);
        } else {
            Begin.apply(hdr, meta, standard_metadata, t, flags, c);
        }

        meta.key.ct.flags = meta.key.ct.flags | CT_TRACKED;
        meta.connection_memo = flags & TRACK_NAT == 0 ? c.end : 0;
        if (c.end != 0) {
            if (flags & TRACK_MARKS != 0) {
                Mark.apply(meta, c.end);
            }
            bool translating = flags & TRACK_NAT != 0 && c.nat != 0;
            if (translating) {
                Translate.apply(hdr, meta, c, t.kind);
            }
            Help.apply(hdr, meta, standard_metadata, t, c.end, TRACK_ROLE(flags), translating);
        }
    }
}

control Track(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata) {
    bit<16> zone;
    bit<8> flags;

    @id(32) @name(".track_in")
    action track_in(bit<16> ct_zone, bit<8> ct_flags) {
        zone = ct_zone;
        flags = ct_flags;
    }

    @id(32) @name(".ct_tracks")
    table ct_tracks {
        key = { meta.stage_argument : exact @name("track_id"); }
        actions = { track_in; }
        const default_action = track_in(0, 0);
        size = MAX_TRACKS;
    }

    apply {
        if (meta.detour.tracked == 0) {
            ct_tracks.apply();
            Reassemble.apply(hdr, meta, standard_metadata, zone);
            TrackPacket.apply(hdr, meta, standard_metadata, zone, flags);
        }
        meta.detour.tracked = 0;
        Refragment.apply(hdr, meta, standard_metadata);
    }
}
