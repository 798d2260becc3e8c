// What becomes of a replica that does not simply leave by its port.

const bit<8> MAX_RECIRCULATIONS = 8;

// A linear congruential generator. Unlike v1model's `random`, every target has it, and a replay can be repeated.
@id(4) register<bit<32>>(1) last_draw;

control EndReplica(inout metadata_t meta, inout standard_metadata_t standard_metadata, in bit<8> variant) {
    bit<32> highest_chosen = 0;

    @id(12) @name(".cut")
    action cut(bit<32> max_len) {
        truncate(max_len);
    }

    @id(13) @name(".look_up")
    action look_up(bit<32> recirc_id) {
        meta.key.recirc_id = recirc_id;
        meta.recirculations = meta.recirculations + 1;
        meta.action_id = 0;
        meta.another_pass = 1;
    }

    // The controller's lists never form a loop, so these passes need no count.
    @id(14) @name(".continue_with")
    action continue_with(bit<32> action_id) {
        meta.action_id = action_id;
        meta.another_pass = 1;
    }

    // As continue_with, for `threshold` + 1 in 2^32 of the copies. The others end here.
    @id(22) @name(".sample")
    action sample(bit<32> threshold, bit<32> action_id) {
        highest_chosen = threshold;
        continue_with(action_id);
    }

    @id(55) @name(".encapsulate")
    action encapsulate() {
        meta.tunnel.end_id = meta.end_id;
        meta.tunnel.variant = variant;
        meta.another_pass = 1;
    }

    @id(15) @name(".discard")
    action discard(bit<32> event) {
        events.count(event);
        mark_to_drop(standard_metadata);
    }

    @id(6) @name(".replica_end")
    table replica_end {
        key = {
            meta.end_id : exact @name("end_id");
            variant : exact @name("variant");
        }
        actions = { cut; look_up; continue_with; encapsulate; discard; sample; @defaultonly NoAction; }
        const default_action = NoAction();
        size = FLOW_SLOTS;
    }

    apply {
        switch (replica_end.apply().action_run) {
            encapsulate: {
                ChooseSourcePort.apply(meta);
            }
            sample: {
                bit<32> draw;
                last_draw.read(draw, 0);
                draw = draw * 0x2c9277b5 + 0xac564b05;
                last_draw.write(0, draw);
                if (draw > highest_chosen) {
                    DISCARD(EVENT_SPENT_COPY);
                }
            }
        }
        if (meta.recirculations > MAX_RECIRCULATIONS) {
            DISCARD(EVENT_TOO_MANY_PASSES);
        }
    }
}
