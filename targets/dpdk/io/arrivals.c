#include "arrivals.h"

#include "bits.h"
#include "buffer.h"

enum { MAC_PAIR_BYTES = 12, TAG_BYTES = 4 };

static void arrive(void *context, struct rte_mbuf *frame) {
    struct arrivals *arrivals = context;
    u8 *start;
    if (arrivals->stripped_tag && frame->data_len >= MAC_PAIR_BYTES &&
        (start = (u8 *)rte_pktmbuf_prepend(frame, TAG_BYTES))) {
        memmove(start, start + TAG_BYTES, MAC_PAIR_BYTES);
        store_bytes(start + MAC_PAIR_BYTES, TAG_BYTES, arrivals->stripped_tag);
    }
    if (arrivals->segments++)
        P4_ADD(own_books()->segments, 1);
    arrivals->frames[arrivals->count++] = frame;
    if (arrivals->count == P4_BURST)
        arrivals_deliver(arrivals);
}

void arrivals_add(struct arrivals *arrivals, const struct virtio_net_hdr *request, const u8 *data, u32 length) {
    arrivals->segments = 0;
    if (!offload_finish(request, data, length, arrive, arrivals))
        P4_ADD(port_own_counts(arrivals->port)->rx_errors, 1);
}

void arrivals_deliver(struct arrivals *arrivals) {
    if (arrivals->count)
        port_deliver(arrivals->port, arrivals->frames, arrivals->count);
    arrivals->count = 0;
}
