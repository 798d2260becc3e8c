// Gathers frames that come with a virtio-net header into bursts.
#pragma once

#include "offload.h"
#include "port.h"

enum { LONGEST_READ = 65536 + 64 };

struct arrivals {
    struct port *port;
    u32 stripped_tag; // TPID and TCI of the VLAN tag that the kernel took off the next frame, or 0
    unsigned count;
    unsigned segments; // of this frame
    struct rte_mbuf *frames[P4_BURST];
};

void arrivals_add(struct arrivals *arrivals, const struct virtio_net_hdr *request, const u8 *data, u32 length);
void arrivals_deliver(struct arrivals *arrivals);
