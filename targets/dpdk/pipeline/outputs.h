// What every pipeline.h has in common, whichever compiler made its parser and controls.
#pragma once

#include "buffer.h"
#include "cpu_port.h"
#include "drops.h"
#include "multicast.h"
#include "port.h"
#include "subtable.h"

#include <string.h>

enum { INSTANCE_REPLICATION = 5 };

// The flow, as the miss queue knows it.
P4_INLINE u32 hold_hash(const p4_word *key, const u64 *mask, unsigned words) {
    u32 hash = 0;
    for (unsigned i = 0; i < words; i++)
        hash = hash_word(hash, key[i] & mask[i]);
    return hash;
}

// NULL if there is no replica, and then it has taken the frame.
static inline const struct multicast_group *replicas_of(u16 id, struct rte_mbuf *frame) {
    const struct multicast_group *group = multicast_find(id);
    if (group && group->count)
        return group;
    if (group)
        buffer_free(frame);
    else
        drop(frame, DROP_NO_MULTICAST_GROUP);
    return NULL;
}

// The last replica takes the frame itself. NULL, and a counted drop, if there is no buffer for a copy.
static inline struct rte_mbuf *replica_frame(const struct multicast_group *group, u32 i, struct rte_mbuf *frame) {
    struct rte_mbuf *own = i + 1 == group->count ? frame : buffer_copy(frame);
    if (!own) { // earlier replicas may be holding the last buffers
        ports_flush();
        own = buffer_copy(frame);
    }
    if (!own)
        count_drop(DROP_NO_BUFFER);
    return own;
}

// Moves the frame further into its buffer, for headers that have grown by more than the room before it.
static inline __attribute__((cold)) bool make_headroom(struct rte_mbuf *frame, int bytes) {
    if (bytes + frame->data_len > frame->buf_len)
        return false;
    memmove((u8 *)frame->buf_addr + bytes, buffer_data(frame), frame->data_len);
    frame->data_off = bytes;
    return true;
}

// Takes the frame. A ticket that goes to the controller with it is cleared.
P4_INLINE void send_out(u16 port, struct rte_mbuf *frame, u32 *ticket) {
    if (P4_LIKELY(port != P4_CPU_PORT))
        port_send(port, frame);
    else if (cpu_port_send(frame, *ticket))
        *ticket = 0;
}
