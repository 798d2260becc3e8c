// A guest's split virtqueues (virtio 1.2, section 2.7), as the device sees them.
//
// The guest may write anything into them at any time. So each word is read once and checked, and the work for one
// frame is bounded. Buffers are used in order and at once, so one index tells how far a queue has come.
#pragma once

#include "arrivals.h"

#include <rte_vhost.h>

struct virtqueue {
    const struct vring_desc *descriptors;
    struct vring_avail *available;
    struct vring_used *used;
    u16 size, next;
    u16 number; // among the device's
    int call_fd;
} __attribute__((aligned(CACHE_LINE)));

struct guest {
    int device; // the vhost library's
    u64 features;
    u32 header_bytes;
    struct rte_vhost_memory *memory;
    unsigned from_count, to_count;
    struct virtqueue from[MOST_QUEUES], to[MOST_QUEUES];
};

P4_INLINE bool guest_has(const struct guest *guest, unsigned feature) {
    return guest->features >> feature & 1;
}

// False if the queue's size is impossible, or its rings are not aligned or not within the guest's memory.
bool virtqueue_start(const struct guest *guest, struct virtqueue *queue);
// These two are as a driver's `receive` and `transmit`.
bool virtqueue_receive(const struct guest *guest, struct virtqueue *queue, struct port *port);
unsigned virtqueue_transmit(const struct guest *guest, struct virtqueue *queue, struct rte_mbuf **frames,
                            unsigned count);
