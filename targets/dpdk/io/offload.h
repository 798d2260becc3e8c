// Finishes what Linux leaves to a network card: checksums, and cutting a large segment into frames.
#pragma once

#include "types.h"

#include <linux/virtio_net.h>

struct rte_mbuf;
typedef void frame_sink(void *context, struct rte_mbuf *frame);

// Gives `sink` the frames that would be on the wire. Returns false if some or all were lost, because
// the request makes no sense for this frame or no buffer was left.
bool offload_finish(const struct virtio_net_hdr *request, const u8 *data, u32 length, frame_sink *sink, void *context);
