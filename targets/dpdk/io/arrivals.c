#include "arrivals.h"

#include "bits.h"
#include "buffer.h"
#include "capture.h"
#include "engine.h"

enum { MAC_PAIR_BYTES = 12, TAG_BYTES = 4 };

void arrivals_deliver(struct arrivals *arrivals) {
    if (arrivals->count)
        port_deliver(arrivals->port, arrivals->frames, arrivals->count);
    arrivals->count = 0;
}

void arrivals_count_error(const struct arrivals *arrivals) {
    P4_ADD(port_own_counts(arrivals->port)->rx_errors, 1);
}

static void arrive(struct arrivals *arrivals, struct rte_mbuf *frame) {
    u8 *start;
    if (arrivals->stripped_tag && frame->data_len >= MAC_PAIR_BYTES &&
        (start = (u8 *)rte_pktmbuf_prepend(frame, TAG_BYTES))) {
        memmove(start, start + TAG_BYTES, MAC_PAIR_BYTES);
        store_bytes(start + MAC_PAIR_BYTES, TAG_BYTES, arrivals->stripped_tag);
    }
    arrivals_append(arrivals, frame);
}

static void arrive_as_segment(void *context, struct rte_mbuf *frame) {
    struct arrivals *arrivals = context;
    arrivals->cut_off++;
    arrive(arrivals, frame);
}

void arrivals_cut(struct arrivals *arrivals, const struct virtio_net_hdr *request, const u8 *data, u32 length) {
    unsigned before = arrivals->cut_off;
    if (!offload_finish(request, data, length, arrive_as_segment, arrivals))
        arrivals_count_error(arrivals);
    if (arrivals->cut_off > before)
        P4_ADD(own_books()->segments, arrivals->cut_off - before - 1);
}

// A capture shows frames as they would be on the wire.
static bool may_put_off(const struct port *port) {
    return engine_takes_unfinished(port->number) && !is_capturing(CAPTURE_IN | CAPTURE_OUT | CAPTURE_DROPS);
}

void arrivals_take(struct arrivals *arrivals, const struct virtio_net_hdr *request, struct rte_mbuf *frame) {
    bool is_whole = request->gso_type == VIRTIO_NET_HDR_GSO_NONE;
    if ((may_put_off(arrivals->port) && offload_put_off(request, frame)) ||
        (is_whole && offload_finish_checksum(request, buffer_data(frame), frame->data_len)))
        return arrive(arrivals, frame);
    if (is_whole)
        arrivals_count_error(arrivals);
    else
        arrivals_cut(arrivals, request, buffer_data(frame), frame->data_len);
    rte_pktmbuf_free(frame);
}

void read_slots_open(struct read_slot *slots, unsigned count) {
    for (struct read_slot *slot = slots; slot < slots + count; slot++) {
        slot->large = buffer_allocate(MAX_FRAME_BYTES);
        slot->parts[0] = (struct iovec){&slot->request, sizeof slot->request};
        slot->parts[1] = (struct iovec){slot->large ? buffer_data(slot->large) : slot->spare, MAX_FRAME_BYTES};
        slot->parts[2] = (struct iovec){slot->spare + MAX_FRAME_BYTES, sizeof slot->spare - MAX_FRAME_BYTES};
    }
}

void arrivals_take_read(struct arrivals *arrivals, struct read_slot *slot, size_t length) {
    const u8 *data = slot->parts[1].iov_base;
    struct rte_mbuf *frame = NULL;
    length -= sizeof slot->request;
    if (length >= sizeof slot->spare) // it may have been cut short
        return arrivals_count_error(arrivals);
    if (length > MAX_FRAME_BYTES) {
        data = memmove(slot->spare, data, MAX_FRAME_BYTES);
    } else if (length > RTE_MBUF_DEFAULT_DATAROOM && slot->large) {
        frame = slot->large;
        frame->pkt_len = frame->data_len = length;
        slot->large = NULL;
    } else {
        frame = buffer_holding(data, length);
    }
    if (frame)
        arrivals_take(arrivals, &slot->request, frame);
    else
        arrivals_cut(arrivals, &slot->request, data, length);
}

void read_slots_close(struct read_slot *slots, unsigned count) {
    while (count--) // the first is then the next to be given out, and is still in the cache
        rte_pktmbuf_free(slots[count].large);
}
