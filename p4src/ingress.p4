// Finds a packet's actions in the caches, or sends it to the controller.

#define MAX_MEGAFLOWS 200000
#define MAX_MICROFLOWS 8192

// A flow id is a generation above a slot. The slot indexes the counter; the
// generation keeps a stale microflow from reaching the slot's next owner.
#define FLOW_SLOTS 262144

// Indexes of the `events` counter.
const bit<32> EVENT_MICROFLOW_HIT = 0;
const bit<32> EVENT_MEGAFLOW_HIT = 1;
const bit<32> EVENT_MISS = 2;
const bit<32> EVENT_RUNT = 3;

control CacheIngress(inout headers_t hdr, inout metadata_t meta,
                     inout standard_metadata_t standard_metadata) {
    @id(1) @name(".flows") counter(FLOW_SLOTS, CounterType.packets_and_bytes) flows;
    @id(2) @name(".events") counter(4, CounterType.packets) events;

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

    @id(4) @name(".drop")
    action drop() {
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
    @p4vs_hold_by(in_port, eth_type, nw_proto, vlan_tci, nw_src, nw_dst, tp_src, tp_dst,
                  eth_dst, eth_src, ipv6_src, ipv6_dst)
    table megaflow {
        key = { FLOW_KEY(ternary) }
        actions = { set_flow_and_actions; @defaultonly NoAction; }
        const default_action = NoAction();
        size = MAX_MEGAFLOWS;
    }

    // Megaflows that end alike share an entry, so one write repairs them all.
    @id(4) @name(".action_list")
    table action_list {
        key = { meta.action_id : exact @name("action_id"); }
        actions = { output; replicate; drop; }
        const default_action = drop();
        size = FLOW_SLOTS;
    }

    action count_hit(bit<32> event) {
        events.count(event);
        flows.count(meta.flow_id & (FLOW_SLOTS - 1));
    }

    action upcall() {
        events.count(EVENT_MISS);
        hdr.packet_in.setValid();
        hdr.packet_in.in_port = meta.key.in_port;
        hdr.packet_in.ticket = 0;
        standard_metadata.egress_spec = CPU_PORT;
    }

    apply {
        if (!hdr.ethernet.isValid()) {
            events.count(EVENT_RUNT);
            mark_to_drop(standard_metadata);
            exit;
        }

        if (hdr.packet_out.isValid() && hdr.packet_out.mode != PACKET_OUT_RECEIVE) {
            if (hdr.packet_out.mode == PACKET_OUT_SEND) {
                standard_metadata.egress_spec = (bit<9>)hdr.packet_out.port;
                exit;
            }
            meta.action_id = hdr.packet_out.action_id;
        } else {
            bool known = false;
            if (microflow.apply().hit) {
                known = live_flow.apply().hit;
            }
            if (known) {
                count_hit(EVENT_MICROFLOW_HIT);
            } else if (megaflow.apply().hit) {
                count_hit(EVENT_MEGAFLOW_HIT);
            } else {
                upcall();
                exit;
            }
        }
        action_list.apply();
    }
}
