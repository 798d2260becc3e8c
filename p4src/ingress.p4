// Finds a packet's actions in the caches, or sends it to the controller.

#define MAX_MEGAFLOWS 200000
#define MAX_MICROFLOWS 8192

// A flow id is a generation above a slot. The slot indexes the counter; the
// generation keeps a stale microflow from reaching the slot's next owner.
#define FLOW_SLOTS 262144

#include "to_controller.p4"
#include "conntrack/track.p4"
#include "meters.p4"
#include "hash.p4"
#include "fence.p4"
#include "tunnels/decapsulate.p4"
#include "tunnels/encapsulate.p4"

control CacheIngress(inout headers_t hdr, inout metadata_t meta,
                     inout standard_metadata_t standard_metadata) {
    @id(1) @name(".flows") counter(FLOW_SLOTS, CounterType.packets_and_bytes) flows;

    @id(1) @name(".set_flow")
    action set_flow(bit<32> flow_id) {
        meta.flow_id = flow_id;
    }

    @id(2) @name(".set_actions")
    action set_actions(bit<32> action_id) {
        meta.action_id = action_id;
    }

    @id(3) @name(".set_flow_and_actions")
    action set_flow_and_actions(bit<32> flow_id, bit<32> action_id) {
        meta.flow_id = flow_id;
        meta.action_id = action_id;
    }

    // Keeps entries of lower priority from deciding a packet that only the controller can.
    @id(20) @name(".miss")
    @p4vs_miss
    action miss() {}

    @id(4) @name(".drop")
    action drop() {
        mark_to_drop(standard_metadata);
    }

    @id(21) @name(".drop_as")
    action drop_as(bit<32> event) {
        events.count(event);
        mark_to_drop(standard_metadata);
    }

    @id(5) @name(".output")
    action output(bit<9> port, bit<32> rewrite_id) {
        standard_metadata.egress_spec = port;
        meta.rewrite_id = rewrite_id;
    }

    @id(6) @name(".replicate")
    action replicate(bit<16> group, bit<32> rewrite_id) {
        standard_metadata.mcast_grp = group;
        meta.rewrite_id = rewrite_id;
    }

    // For a list with a stage, labels or ends. A group that is not 0 takes the place of the port.
    @id(11) @name(".compound")
    action compound(bit<8> stage, bit<32> stage_argument, bit<9> port, bit<16> group,
                    bit<32> relabel_id, bit<32> rewrite_id, bit<32> end_id) {
        meta.stage = stage;
        meta.stage_argument = stage_argument;
        standard_metadata.egress_spec = port;
        standard_metadata.mcast_grp = group;
        meta.relabel_id = relabel_id;
        meta.rewrite_id = rewrite_id;
        meta.end_id = end_id;
    }

    @id(1) @name(".microflow")
    @p4vs_memo_of(megaflow)
    table microflow {
        key = { FLOW_KEY(exact) }
        actions = { set_flow; @defaultonly NoAction; }
        const default_action = NoAction();
        size = MAX_MICROFLOWS;
    }

    // The megaflows that have microflows. Deleting one entry here retires them all.
    @id(2) @name(".live_flow")
    table live_flow {
        key = { meta.flow_id : exact @name("flow_id"); }
        actions = { set_actions; @defaultonly NoAction; }
        const default_action = NoAction();
        size = MAX_MICROFLOWS;
    }

    @id(3) @name(".megaflow")
    @p4vs_hold_by(in_port, recirc_id, eth_type, nw_proto, vlan_tci, nw_src, nw_dst, tp_src, tp_dst,
                  eth_dst, eth_src, ipv6_src, ipv6_dst)
    table megaflow {
        key = { FLOW_KEY(ternary) }
        actions = { set_flow_and_actions; miss; @defaultonly NoAction; }
        const default_action = NoAction();
        size = MAX_MEGAFLOWS;
    }

    // Megaflows that end alike share an entry, so one write repairs them all.
    @id(4) @name(".action_list")
    table action_list {
        key = { meta.action_id : exact @name("action_id"); }
        actions = { output; replicate; compound; drop; drop_as; }
        const default_action = drop();
        size = FLOW_SLOTS;
    }

    action count_hit(bit<32> event) {
        events.count(event);
        flows.count(meta.flow_id & (FLOW_SLOTS - 1));
    }

    apply {
        if (meta.tunnel.from_underlay != 0) {
            Decapsulate.apply(hdr, meta, standard_metadata);
            exit;
        }
        if (!hdr.ethernet.isValid()) {
            if (meta.tunnel.end_id != 0) {
                Encapsulate.apply(hdr, meta, standard_metadata);
                exit;
            }
            DISCARD(EVENT_RUNT);
        }

        bit<8> mode = PACKET_OUT_RECEIVE;
        if (hdr.packet_out.isValid()) {
            ServeStore.apply(hdr, meta, standard_metadata);
            mode = hdr.packet_out.mode & ~WITH_CONTEXT;
            if (mode == PACKET_OUT_FENCE) {
                meta.fence_passes = FENCE_PASSES;
            }
        }
        if (meta.fence_passes != 0) {
            Fence.apply(hdr, meta, standard_metadata);
            exit;
        } else if (mode == PACKET_OUT_SEND) {
            standard_metadata.egress_spec = (bit<9>)hdr.packet_out.port;
            exit;
        } else if (mode == PACKET_OUT_RESUME || mode == PACKET_OUT_AFTER_STAGE) {
            meta.action_id = hdr.packet_out.action_id;
        } else if (meta.action_id == 0) {
            bool known = false;
            if (microflow.apply().hit) {
                known = live_flow.apply().hit;
            }
            if (known) {
                count_hit(EVENT_MICROFLOW_HIT);
            } else {
                switch (megaflow.apply().action_run) {
                    set_flow_and_actions: {
                        count_hit(EVENT_MEGAFLOW_HIT);
                    }
                    default: {
                        events.count(EVENT_MISS);
                        ToController.apply(hdr, meta, standard_metadata, REASON_MISS);
                        exit;
                    }
                }
            }
        }
        if (!action_list.apply().hit) {
            // A packet-out with id 0 only returns its ticket.
            if (meta.action_id != 0) {
                DISCARD(EVENT_STALE_ACTIONS);
            }
        }

        if (meta.stage == STAGE_NONE || mode == PACKET_OUT_AFTER_STAGE) {
            exit;
        }
        if (hdr.packet_out.isValid()) {
            // A stage gets the frame alone, so that its length is right.
            divert(meta, standard_metadata, NO_PORT);
            meta.another_pass = 1;
        } else if (meta.stage == STAGE_TRACK) {
            BeforeTracking.apply(standard_metadata);
            Track.apply(hdr, meta, standard_metadata);
            AfterTracking.apply(hdr, meta, standard_metadata);
        } else if (meta.stage == STAGE_POLICE || meta.stage == STAGE_PUNT || meta.stage == STAGE_SAMPLE) {
            Police.apply(meta, standard_metadata);
            if (meta.stage != STAGE_POLICE) {
                bit<8> reason = REASON_PUNT;
                if (meta.stage == STAGE_SAMPLE) {
                    reason = REASON_SAMPLE;
                }
                ToController.apply(hdr, meta, standard_metadata, reason);
            }
        } else if (meta.stage == STAGE_HASH || meta.stage == STAGE_SYMMETRIC_HASH) {
            Hash.apply(hdr, meta);
        }
    }
}
