// Gathers frames that come with a virtio-net header into bursts.
#pragma once

#include "offload.h"
#include "port.h"

#include <sys/uio.h>

enum { LONGEST_READ = 65536 + 64 };

struct arrivals {
    struct port *port;
    u32 stripped_tag; // TPID and TCI of the VLAN tag that the kernel took off the next frame, or 0
    unsigned count;
    unsigned cut_off; // segments made so far
    struct rte_mbuf *frames[P4_BURST];
};

P4_INLINE void arrivals_begin(struct arrivals *arrivals, struct port *port) {
    arrivals->port = port;
    arrivals->stripped_tag = arrivals->count = arrivals->cut_off = 0;
}

void arrivals_deliver(struct arrivals *arrivals);
void arrivals_count_error(const struct arrivals *arrivals);

// For a frame that needs nothing.
P4_INLINE void arrivals_append(struct arrivals *arrivals, struct rte_mbuf *frame) {
    if (P4_UNLIKELY(arrivals->count == P4_BURST))
        arrivals_deliver(arrivals);
    arrivals->frames[arrivals->count++] = frame;
}

void arrivals_take(struct arrivals *arrivals, const struct virtio_net_hdr *request, struct rte_mbuf *frame);
// For one that is in no buffer, since it is too long or none was left.
void arrivals_cut(struct arrivals *arrivals, const struct virtio_net_hdr *request, const u8 *data, u32 length);

// Where the kernel writes a frame: straight into a large buffer, so that a large segment is not copied again.
struct read_slot {
    struct virtio_net_hdr request;
    struct rte_mbuf *large; // NULL if none was left
    struct iovec parts[3];
    u8 spare[LONGEST_READ];
};

void read_slots_open(struct read_slot *slots, unsigned count);
// `length` takes in the header. The slot cannot be read into again.
void arrivals_take_read(struct arrivals *arrivals, struct read_slot *slot, size_t length);
void read_slots_close(struct read_slot *slots, unsigned count);
