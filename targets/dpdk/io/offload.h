// What a sender leaves to a network card: a checksum, and cutting a large segment into frames.
//
// Plain TCP and UDP go through the pipeline unfinished (buffer.h), and are finished only where they must be. Their
// checksum field means nothing meanwhile: the program may adjust it as it likes, and it is made anew from the headers
// that the frame leaves with. Anything else is finished as it arrives.
#pragma once

#include "types.h"

#include <linux/virtio_net.h>

struct rte_mbuf;
typedef void frame_sink(void *context, struct rte_mbuf *frame);

// Marks the frame as unfinished, if it is plain and the request fits it. Returns whether it did.
bool offload_put_off(const struct virtio_net_hdr *request, struct rte_mbuf *frame);
// For a request with no segments. False if it makes no sense for this frame.
bool offload_finish_checksum(const struct virtio_net_hdr *request, u8 *data, u32 length);
// Gives `sink` the frames that would be on the wire. Returns false if some or all were lost, because
// the request makes no sense for this frame or no buffer was left.
bool offload_finish(const struct virtio_net_hdr *request, const u8 *data, u32 length, frame_sink *sink, void *context);

// Whether a port with these `enum offloads` takes the frame as it is.
bool offload_suits(struct rte_mbuf *frame, unsigned offloads);
// Readies a frame for such a port, and gives its request.
void offload_describe(struct rte_mbuf *frame, struct virtio_net_hdr *request);
// Takes a frame, and gives `sink` those that would be on the wire. It keeps the books, also if buffers run out.
void offload_complete(struct rte_mbuf *frame, frame_sink *sink, void *context);
