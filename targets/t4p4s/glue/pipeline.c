// v1model around t4p4s's generated code, a packet at a time. It takes the place of the built-in pipeline.c.

#include "pipeline.h"

#include "externs.h"
#include "miss_queue.h"
#include "outputs.h"

bool runtime_make_headroom(struct rte_mbuf *frame, int bytes) {
    return make_headroom(frame, bytes);
}

static void run_egress(struct staged_packet *staged, struct rte_mbuf *frame, u16 port) {
    struct lowered_metadata *meta = stages_metadata(staged);
    meta->std_egress_port = port;
    meta->std_egress_spec = 0;
    stages_egress(staged);
    if (meta->std_egress_spec == P4_DROP_PORT)
        buffer_free(frame);
    else if (!stages_deparse(staged))
        drop(frame, DROP_NO_HEADROOM);
    else
        send_out(port, frame, &in_flight.ticket);
}

static void replicate(struct staged_packet *staged, struct rte_mbuf *frame) {
    const struct multicast_group *group = replicas_of(stages_metadata(staged)->std_mcast_grp, frame);
    for (u32 i = 0; group && i < group->count; i++) {
        struct rte_mbuf *own = replica_frame(group, i, frame);
        if (!own)
            continue;
        struct staged_packet *replica = own == frame ? staged : stages_replica(staged, own);
        stages_metadata(replica)->std_egress_rid = group->replicas[i].instance;
        stages_metadata(replica)->std_instance_type = INSTANCE_REPLICATION;
        run_egress(replica, own, group->replicas[i].port);
    }
}

static void process(struct rte_mbuf *frame) {
    in_flight = (struct in_flight){.frame = frame};
    struct staged_packet *staged = stages_receive(frame);
    const struct lowered_metadata *meta = stages_metadata(staged);
    if (meta->held)
        return;
    if (meta->std_mcast_grp)
        replicate(staged, frame);
    else if (meta->std_egress_spec != P4_DROP_PORT)
        run_egress(staged, frame, meta->std_egress_spec);
    else
        buffer_free(frame);
    if (P4_UNLIKELY(in_flight.ticket))
        miss_queue_abandon(in_flight.ticket);
}

void pipeline_process(struct rte_mbuf *const frames[], unsigned count) {
    for (unsigned i = 0; i < count; i++)
        __builtin_prefetch(buffer_data(frames[i]));
    for (unsigned i = 0; i < count; i++)
        process(frames[i]);
}
