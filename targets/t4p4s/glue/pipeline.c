// The engine for t4p4s's generated code, a packet at a time. It takes the place of the built-in pipeline.c.

#include "clock.h"
#include "externs.h"
#include "fatal.h"
#include "outputs.h"

const size_t engine_packet_bytes = sizeof(struct t4p4s_packet);

bool runtime_make_headroom(struct rte_mbuf *frame, int bytes) {
    return make_headroom(frame, bytes);
}

// A context gets t4p4s's part when it is first used, and keeps it.
static struct staged_packet *made_stage_of(struct packet *packet) {
    struct t4p4s_packet *context = (struct t4p4s_packet *)packet;
    if (P4_UNLIKELY(!context->staged) && !(context->staged = stages_create(packet)))
        fatal("out of memory for the packets' contexts");
    return context->staged;
}

P4_INLINE bool engine_egress(struct packet *packet, u16 port, const struct replica *replica) {
    struct lowered_metadata *meta = stages_metadata(stage_of(packet));
    meta->std_egress_port = port;
    meta->std_egress_spec = 0;
    meta->std_egress_rid = replica ? replica->instance : meta->std_egress_rid;
    meta->std_instance_type = replica ? INSTANCE_REPLICATED : 0;
    meta->std_egress_global_timestamp_from0 = clock_microseconds();
    meta->std_egress_global_timestamp_from32 = clock_microseconds() >> 32;
    stages_egress(stage_of(packet));
    return meta->std_egress_spec != P4_DROP_PORT;
}

P4_INLINE bool engine_deparse(struct packet *packet) {
    return stages_deparse(stage_of(packet));
}

// t4p4s's code gets every frame finished.
bool engine_takes_unfinished(u16 port P4_UNUSED) {
    return false;
}

P4_INLINE bool engine_next_pass_needs_finished(struct packet *packet P4_UNUSED) {
    return true;
}

void engine_copy(struct packet *to, const struct packet *from) {
    stages_copy(made_stage_of(to), stage_of(from), to->frame);
}

static void begin(struct packet *packet, enum engine_start start) {
    struct staged_packet *staged = made_stage_of(packet);
    struct lowered_metadata *meta = stages_metadata(staged);
    externs_clear_metadata(meta, start == START_NEW ? 0 : packet->field_list);
    if (start == START_NEW)
        meta->std_ingress_port = packet->frame->port;
    else
        meta->std_instance_type = packet->instance_type;
    before_ingress(packet, P4_RESUBMITS ? buffer_copy(packet->frame) : NULL);
    meta->std_packet_length = packet->frame->data_len;
    meta->std_ingress_global_timestamp_from0 = clock_microseconds();
    meta->std_ingress_global_timestamp_from32 = clock_microseconds() >> 32;
    stages_parse(staged, packet->frame);
}

void engine_run(struct packet *const packets[], unsigned count, enum engine_start start) {
    for (unsigned i = 0; i < count; i++) {
        if (start != START_HELD)
            begin(packets[i], start);
        const struct lowered_metadata *meta = stages_metadata(stage_of(packets[i]));
        stages_ingress(stage_of(packets[i]));
        if (!meta->held_at)
            after_ingress(packets[i], meta->std_mcast_grp, meta->std_egress_spec, &(u32){0});
    }
}
