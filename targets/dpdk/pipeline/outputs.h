// What every engine does alike: all that follows ingress, apart from the program's own code.
#pragma once

#include "buffer.h"
#include "capture.h"
#include "cpu_port.h"
#include "engine.h"
#include "miss_queue.h"
#include "multicast.h"
#include "offload.h"
#include "port.h"
#include "program_types.h"

#include <string.h>

// The engine defines these three. `replica` is NULL for a unicast packet.
// False if egress dropped the packet.
P4_INLINE bool engine_egress(struct packet *packet, u16 port, const struct replica *replica);
// False if the frame has no room for its headers.
P4_INLINE bool engine_deparse(struct packet *packet);
// Whether the pass that the program has asked for must get frames as they would be on the wire.
P4_INLINE bool engine_next_pass_needs_finished(struct packet *packet);

// Moves the frame further into its buffer, for headers that have grown by more than the room before it.
static inline __attribute__((cold)) bool make_headroom(struct rte_mbuf *frame, int bytes) {
    if (bytes + frame->data_len > frame->buf_len)
        return false;
    memmove((u8 *)frame->buf_addr + bytes, buffer_data(frame), frame->data_len);
    frame->data_off = bytes;
    return true;
}

// `as_received` is a copy of the frame if the program resubmits, since headers are rewritten in place.
P4_INLINE void before_ingress(struct packet *packet, struct rte_mbuf *as_received) {
    packet->most_bytes = UINT32_MAX; // these three make one store
    packet->field_list = packet->group = 0;
    if (P4_RESUBMITS)
        packet->as_received = as_received;
}

// So that a capture shows the packet, and not a packet-out's header before it.
static __attribute__((cold, noinline)) void deparse_for_capture(struct packet *packet) {
    engine_deparse(packet);
}

P4_INLINE void drop_as_program_says(struct packet *packet) {
    if (is_capturing(CAPTURE_DROPS))
        deparse_for_capture(packet);
    packet_drop_for_program(packet);
}

P4_INLINE void recirculate(struct packet *packet) {
    if (buffer_is_unfinished(packet->frame) && engine_next_pass_needs_finished(packet))
        packet_recirculate_finished(packet);
    else
        packet_pass_again(packet, INSTANCE_RECIRCULATED);
}

struct leaving {
    u16 port;
    u32 most_bytes, header_bytes;
    struct rte_mbuf *latest; // kept back, so that the last can carry the ticket
};

static inline void send_latest(const struct leaving *leaving, u32 *ticket) {
    struct rte_mbuf *frame = leaving->latest;
    if (!frame)
        return;
    frame->pkt_len = frame->data_len = RTE_MIN(frame->data_len, leaving->most_bytes);
    if (leaving->port != P4_CPU_PORT)
        port_send(leaving->port, frame);
    else if (cpu_port_send(frame, *ticket, leaving->header_bytes))
        *ticket = 0;
}

static inline void leave_as_piece(void *leaving, struct rte_mbuf *frame) {
    send_latest(leaving, &(u32){0});
    ((struct leaving *)leaving)->latest = frame;
}

// For the controller, or to be truncated.
static __attribute__((noinline)) void leave_finished(struct packet *packet, u16 port, u32 header_bytes, u32 *ticket) {
    struct leaving leaving = {port, P4_TRUNCATES ? packet->most_bytes : UINT32_MAX,
                              port == P4_CPU_PORT ? header_bytes : 0, NULL};
    if (buffer_is_unfinished(packet->frame))
        offload_complete(packet->frame, leave_as_piece, &leaving);
    else
        leaving.latest = packet->frame;
    send_latest(&leaving, ticket);
    packet_end(packet);
}

// Takes the packet. A ticket that goes to the controller with it is cleared.
P4_INLINE void leave(struct packet *packet, u16 port, const struct replica *replica, u32 *ticket) {
    if (P4_UNLIKELY(!engine_egress(packet, port, replica)))
        return drop_as_program_says(packet);
    u32 length_before = port == P4_CPU_PORT ? packet->frame->data_len : 0;
    if (P4_UNLIKELY(!engine_deparse(packet)))
        return packet_drop(packet, DROP_NO_HEADROOM);
    if (P4_RECIRCULATES && packet->field_list)
        return recirculate(packet);
    struct rte_mbuf *frame = packet->frame;
    if (P4_UNLIKELY(port == P4_CPU_PORT || (P4_TRUNCATES && frame->data_len > packet->most_bytes)))
        return leave_finished(packet, port, frame->data_len - RTE_MIN(length_before, frame->data_len), ticket);
    packet_end(packet);
    port_send(port, frame);
}

// NULL, and a counted drop, if there is no buffer.
static inline struct packet *replica_of(const struct packet *packet) {
    P4_ADD(own_books()->copies, 1);
    struct packet *copy = packet_clone(packet);
    if (!copy) { // earlier replicas may be holding the last buffers
        ports_flush();
        copy = packet_clone(packet);
    }
    if (!copy)
        count_drop(buffer_in_port(packet->frame), DROP_NO_BUFFER);
    return copy;
}

// The last replica is the packet itself.
__attribute__((noinline)) void engine_replicate(struct packet *packet, u32 *ticket) {
    const struct multicast_group *group = multicast_find(packet->group);
    if (!group)
        return packet_drop(packet, DROP_NO_MULTICAST_GROUP);
    if (packet->next_replica >= group->count)
        return drop_as_program_says(packet);
    for (bool more = true; more;) {
        const struct replica *replica = &group->replicas[packet->next_replica++];
        more = packet->next_replica < group->count;
        struct packet *own = more ? replica_of(packet) : packet;
        more = more && (*ticket || !packet_defer_replicas(packet));
        if (!own)
            continue;
        own->most_bytes = UINT32_MAX; // as on bmv2, a replica does not inherit it
        leave(own, replica->port, replica, ticket);
    }
}

// Returns whether it took the packet.
static inline bool resubmit_if_asked(struct packet *packet) {
    struct rte_mbuf *as_received = packet->as_received;
    packet->as_received = NULL;
    if (!packet->field_list) {
        rte_pktmbuf_free(as_received);
        return false;
    }
    if (!as_received) {
        packet_drop(packet, DROP_NO_BUFFER);
        return true;
    }
    buffer_free(packet->frame);
    packet->frame = as_received;
    packet_pass_again(packet, INSTANCE_RESUBMITTED);
    return true;
}

// Takes the packet. `ticket` is 0 before and after, and the caller's so that it is seldom stored to.
P4_INLINE void after_ingress(struct packet *packet, u16 mcast_grp, u16 egress_spec, u32 *ticket) {
    if (P4_UNLIKELY(packet->ticket)) {
        *ticket = packet->ticket;
        packet->ticket = 0;
    }
    if (!P4_RESUBMITS || !resubmit_if_asked(packet)) {
        if (mcast_grp) {
            packet->group = mcast_grp;
            packet->next_replica = 0;
            engine_replicate(packet, ticket);
        } else if (egress_spec != P4_DROP_PORT) {
            leave(packet, egress_spec, NULL, ticket);
        } else {
            drop_as_program_says(packet);
        }
    }
    if (P4_UNLIKELY(*ticket)) {
        miss_queue_abandon(*ticket);
        *ticket = 0;
    }
}
