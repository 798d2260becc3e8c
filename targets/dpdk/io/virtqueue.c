#include "virtqueue.h"

#include "buffer.h"
#include "refusals.h"

#include <rte_memcpy.h>

enum { MOST_PIECES = 256, LARGEST_QUEUE = 32768, MOST_BYTES_A_TURN = 256 << 10 };
enum { CHAINED = VRING_DESC_F_NEXT | VRING_DESC_F_INDIRECT };

// The buffers of one frame.
struct pieces {
    unsigned count, steps;
    u64 bytes;
    struct piece {
        u8 *start;
        u64 address; // the guest's
        u32 length;
    } each[MOST_PIECES];
};

static bool is_mapped(const struct guest *guest, const void *start, size_t length, unsigned alignment) {
    for (unsigned i = 0; i < guest->memory->nregions; i++) {
        const struct rte_vhost_mem_region *region = &guest->memory->regions[i];
        u64 offset = (uintptr_t)start - region->host_user_addr;
        if (offset < region->size && length <= region->size - offset)
            return (uintptr_t)start % alignment == 0;
    }
    return false;
}

static void log_used(const struct guest *guest, const struct virtqueue *queue, const void *start, size_t length) {
    rte_vhost_log_used_vring(guest->device, queue->number, (const u8 *)start - (const u8 *)queue->used, length);
}

bool virtqueue_start(const struct guest *guest, struct virtqueue *queue) {
    size_t size = queue->size, event_bytes = guest_has(guest, VIRTIO_RING_F_EVENT_IDX) * sizeof(u16);
    if (!rte_is_power_of_2(size) || size > LARGEST_QUEUE ||
        !is_mapped(guest, queue->descriptors, size * sizeof *queue->descriptors, VRING_DESC_ALIGN_SIZE) ||
        !is_mapped(guest, queue->available, sizeof *queue->available + size * sizeof(u16) + event_bytes,
                   VRING_AVAIL_ALIGN_SIZE) ||
        !is_mapped(guest, queue->used, sizeof *queue->used + size * sizeof *queue->used->ring, VRING_USED_ALIGN_SIZE))
        return false;
    if (!event_bytes) { // otherwise the guest kicks only as it passes an index that we never move
        queue->used->flags = VRING_USED_F_NO_NOTIFY;
        log_used(guest, queue, &queue->used->flags, sizeof queue->used->flags);
    }
    return true;
}

// NULL unless it is all in one region.
P4_INLINE u8 *in_one_piece(const struct guest *guest, u64 address, u32 length) {
    for (unsigned i = 0; i < guest->memory->nregions; i++) {
        const struct rte_vhost_mem_region *region = &guest->memory->regions[i];
        u64 offset = address - region->guest_phys_addr;
        if (P4_LIKELY(offset < region->size && length <= region->size - offset))
            return (u8 *)(uintptr_t)region->host_user_addr + offset;
    }
    return NULL;
}

P4_INLINE struct vring_desc read_descriptor(const struct vring_desc *shared) {
    struct vring_desc own;
    memcpy(&own, shared, sizeof own);
    rte_compiler_barrier(); // or the compiler may read the guest's again
    return own;
}

// 0 also for an index that cannot be.
P4_INLINE unsigned count_available(const struct virtqueue *queue) {
    u16 count = P4_ACQUIRE(queue->available->idx) - queue->next;
    return count <= queue->size ? count : 0;
}

P4_INLINE u16 head_at(const struct virtqueue *queue, u16 position) {
    return P4_PEEK(queue->available->ring[position & (queue->size - 1)]);
}

// What is the same as on the last lap is not written, so that both CPUs can keep the cache line.
P4_INLINE void put_used(struct virtqueue *queue, u16 position, u16 head, u32 length) {
    struct vring_used_elem *element = &queue->used->ring[position & (queue->size - 1)];
    if (element->id != head || element->len != length)
        *element = (struct vring_used_elem){head, length};
}

static void give_back(const struct guest *guest, struct virtqueue *queue, u16 count) {
    u16 before = queue->next;
    P4_PUBLISH(queue->used->idx, queue->next += count);
    if (P4_UNLIKELY(guest_has(guest, VHOST_F_LOG_ALL)))
        log_used(guest, queue, queue->used, sizeof *queue->used + queue->size * sizeof *queue->used->ring);
    rte_atomic_thread_fence(__ATOMIC_SEQ_CST); // the guest asks for a call, and then looks at the index once more
    bool wants_call = guest_has(guest, VIRTIO_RING_F_EVENT_IDX)
                          ? vring_need_event(P4_PEEK(queue->available->ring[queue->size]), queue->next, before)
                          : !(P4_PEEK(queue->available->flags) & VRING_AVAIL_F_NO_INTERRUPT);
    if (wants_call && queue->call_fd >= 0)
        eventfd_write(queue->call_fd, 1);
}

static bool add_pieces(const struct guest *guest, struct vring_desc descriptor, struct pieces *pieces) {
    for (u64 address = descriptor.addr, left = descriptor.len; left;) {
        u64 length = left;
        u8 *start = (u8 *)(uintptr_t)rte_vhost_va_from_guest_pa(guest->memory, address, &length);
        if (!start || pieces->count == MOST_PIECES)
            return false;
        pieces->each[pieces->count++] = (struct piece){start, address, length};
        pieces->bytes += length;
        address += length;
        left -= length;
    }
    return true;
}

static bool add_chain(const struct guest *guest, const struct virtqueue *queue, u16 head, struct pieces *pieces) {
    const struct vring_desc *table = queue->descriptors;
    bool is_indirect = false;
    for (u32 size = queue->size, at = head; at < size && pieces->steps++ < MOST_PIECES;) {
        struct vring_desc descriptor = read_descriptor(table + at);
        if (descriptor.flags & VRING_DESC_F_INDIRECT) {
            table = (const struct vring_desc *)in_one_piece(guest, descriptor.addr, descriptor.len);
            if (is_indirect || !table || (uintptr_t)table % sizeof(u64))
                return false;
            is_indirect = true;
            size = descriptor.len / sizeof *table;
            at = 0;
        } else if (!add_pieces(guest, descriptor, pieces)) {
            return false;
        } else if (descriptor.flags & VRING_DESC_F_NEXT) {
            at = descriptor.next;
        } else {
            return true;
        }
    }
    return false;
}

P4_INLINE void forget_pieces(struct pieces *pieces) {
    pieces->count = pieces->steps = pieces->bytes = 0;
}

enum direction { FROM_GUEST, TO_GUEST };

// The pieces must have `offset` + `length` bytes.
static void copy_pieces(const struct pieces *pieces, u32 offset, void *own, u32 length, enum direction direction) {
    for (const struct piece *piece = pieces->each; length; piece++) {
        u32 skipped = RTE_MIN(offset, piece->length), part = RTE_MIN(length, piece->length - skipped);
        if (direction == TO_GUEST)
            memcpy(piece->start + skipped, own, part);
        else
            memcpy(own, piece->start + skipped, part);
        own = (u8 *)own + part;
        offset -= skipped;
        length -= part;
    }
}

// Returns what it cost, in bytes.
static __attribute__((noinline)) u32 receive_chain(const struct guest *guest, const struct virtqueue *queue, u16 head,
                                                   struct arrivals *arrivals) {
    struct pieces pieces;
    forget_pieces(&pieces);
    if (!add_chain(guest, queue, head, &pieces) || pieces.bytes <= guest->header_bytes ||
        pieces.bytes - guest->header_bytes > LONGEST_READ) {
        arrivals_count_error(arrivals);
        return pieces.steps * CACHE_LINE;
    }
    struct virtio_net_hdr request = {0};
    if (guest_has(guest, VIRTIO_NET_F_CSUM))
        copy_pieces(&pieces, 0, &request, sizeof request, FROM_GUEST);
    u32 length = pieces.bytes - guest->header_bytes;
    struct rte_mbuf *frame = length <= MAX_FRAME_BYTES ? buffer_allocate(length) : NULL;
    u8 spare[LONGEST_READ];
    copy_pieces(&pieces, guest->header_bytes, frame ? buffer_data(frame) : spare, length, FROM_GUEST);
    if (frame)
        arrivals_take(arrivals, &request, frame);
    else
        arrivals_cut(arrivals, &request, spare, length);
    return length;
}

// A buffer with a whole small frame, which is the usual case.
struct plain_buffer {
    u8 *start; // of the virtio-net header; NULL if it is not plain
    u32 length;
    u16 head;
};

P4_INLINE struct plain_buffer look_at(const struct guest *guest, const struct virtqueue *queue, u16 position) {
    struct plain_buffer buffer = {.head = head_at(queue, position)};
    if (P4_UNLIKELY(buffer.head >= queue->size))
        return buffer;
    struct vring_desc descriptor = read_descriptor(queue->descriptors + buffer.head);
    if (P4_LIKELY(!(descriptor.flags & CHAINED) && descriptor.len > guest->header_bytes)) {
        buffer.start = in_one_piece(guest, descriptor.addr, descriptor.len);
        buffer.length = descriptor.len - guest->header_bytes;
    }
    return buffer;
}

// Returns what it cost beyond a plain frame.
P4_INLINE u32 receive_plain(const struct guest *guest, struct plain_buffer buffer, struct rte_mbuf *frame,
                            struct arrivals *arrivals) {
    frame->pkt_len = frame->data_len = buffer.length;
    rte_memcpy(buffer_data(frame), buffer.start + guest->header_bytes, buffer.length);
    struct virtio_net_hdr request = {0};
    if (guest_has(guest, VIRTIO_NET_F_CSUM)) {
        memcpy(&request, buffer.start, sizeof request);
        rte_compiler_barrier();
    }
    if (P4_LIKELY(!request.flags && !request.gso_type)) {
        arrivals_append(arrivals, frame);
        return 0;
    }
    arrivals_take(arrivals, &request, frame);
    return request.gso_type ? buffer.length : 0;
}

bool virtqueue_receive(const struct guest *guest, struct virtqueue *queue, struct port *port) {
    unsigned count = RTE_MIN(count_available(queue), (unsigned)P4_BURST), small_count = 0, taken = 0;
    if (!count)
        return false;
    struct plain_buffer buffers[P4_BURST];
    for (unsigned i = 0; i < count; i++) {
        struct plain_buffer buffer = look_at(guest, queue, queue->next + i);
        buffer.start = buffer.length <= RTE_MBUF_DEFAULT_DATAROOM ? buffer.start : NULL;
        if (P4_LIKELY(buffer.start)) {
            small_count++;
            __builtin_prefetch(buffer.start + guest->header_bytes);
            if (guest_has(guest, VIRTIO_NET_F_CSUM))
                __builtin_prefetch(buffer.start);
        }
        buffers[i] = buffer;
    }
    struct rte_mbuf *small[P4_BURST], **next_small = small;
    if (!buffers_allocate_small(small, small_count))
        return false;
    struct arrivals arrivals;
    arrivals_begin(&arrivals, port);
    for (u32 cost = 0; taken < count && cost + arrivals.cut_off * RTE_MBUF_DEFAULT_DATAROOM < MOST_BYTES_A_TURN;
         taken++) {
        struct plain_buffer buffer = buffers[taken];
        cost += P4_LIKELY(buffer.start) ? receive_plain(guest, buffer, *next_small++, &arrivals)
                                        : receive_chain(guest, queue, buffer.head, &arrivals);
        put_used(queue, queue->next + taken, buffer.head, 0);
    }
    if (P4_UNLIKELY(next_small != small + small_count))
        rte_pktmbuf_free_bulk(next_small, small + small_count - next_small);
    give_back(guest, queue, taken);
    arrivals_deliver(&arrivals);
    return true;
}

// Returns how many buffers it used, or 0 and the reason.
static __attribute__((noinline)) u16 transmit_chains(const struct guest *guest, struct virtqueue *queue, u16 position,
                                                     unsigned available, struct rte_mbuf *frame, u8 *refusal) {
    struct pieces pieces;
    struct virtio_net_hdr_mrg_rxbuf header = {0};
    u32 wanted = guest->header_bytes + frame->data_len;
    forget_pieces(&pieces);
    while (pieces.bytes < wanted) {
        if (header.num_buffers && !guest_has(guest, VIRTIO_NET_F_MRG_RXBUF))
            return *refusal = DROP_TX_OVER_MTU, 0;
        if (header.num_buffers == available)
            return *refusal = DROP_TX_QUEUE_FULL, 0;
        u64 before = pieces.bytes;
        u16 head = head_at(queue, position + header.num_buffers);
        if (!add_chain(guest, queue, head, &pieces))
            return *refusal = DROP_TX_ERROR, 0;
        put_used(queue, position + header.num_buffers++, head, RTE_MIN(pieces.bytes, (u64)wanted) - before);
    }
    offload_describe(frame, &header.hdr);
    copy_pieces(&pieces, 0, &header, guest->header_bytes, TO_GUEST);
    copy_pieces(&pieces, guest->header_bytes, buffer_data(frame), frame->data_len, TO_GUEST);
    for (unsigned i = 0; guest_has(guest, VHOST_F_LOG_ALL) && i < pieces.count && wanted; i++) {
        u32 written = RTE_MIN(wanted, pieces.each[i].length);
        rte_vhost_log_write(guest->device, pieces.each[i].address, written);
        wanted -= written;
    }
    return header.num_buffers;
}

P4_INLINE void write_plain_header(const struct guest *guest, u8 *start) {
    static const struct virtio_net_hdr_mrg_rxbuf plain = {.num_buffers = 1};
    if (P4_UNLIKELY(guest->header_bytes != sizeof plain))
        memset(start, 0, sizeof plain.hdr);
    else if (memcmp(start, &plain, sizeof plain)) // as in put_used()
        memcpy(start, &plain, sizeof plain);
}

// Sends the first frames, as long as each is finished and fits a plain buffer. Returns how many.
P4_INLINE unsigned transmit_plain(const struct guest *guest, struct virtqueue *queue, u16 position,
                                  struct rte_mbuf *const frames[], unsigned most) {
    u8 *starts[P4_BURST];
    unsigned count = 0;
    for (; count < most; count++) {
        struct plain_buffer buffer = look_at(guest, queue, position + count);
        if (P4_UNLIKELY(!buffer.start || buffer.length < frames[count]->data_len ||
                        buffer_is_unfinished(frames[count])))
            break;
        __builtin_prefetch(buffer.start);
        __builtin_prefetch(buffer.start + guest->header_bytes, 1);
        starts[count] = buffer.start;
        put_used(queue, position + count, buffer.head, guest->header_bytes + frames[count]->data_len);
    }
    for (unsigned i = 0; i < count; i++) {
        write_plain_header(guest, starts[i]);
        rte_memcpy(starts[i] + guest->header_bytes, buffer_data(frames[i]), frames[i]->data_len);
    }
    return count;
}

unsigned virtqueue_transmit(const struct guest *guest, struct virtqueue *queue, struct rte_mbuf **frames,
                            unsigned count) {
    unsigned available = count_available(queue), used = 0, done = 0;
    struct refused refused;
    refused.count = 0;
    while (done < count && used < available) {
        if (P4_LIKELY(!guest_has(guest, VHOST_F_LOG_ALL))) {
            unsigned plain = transmit_plain(guest, queue, queue->next + used, frames + done,
                                            RTE_MIN(count - done, available - used));
            rte_pktmbuf_free_bulk(frames + done, plain);
            done += plain;
            used += plain;
            if (P4_LIKELY(done == count || used == available))
                break;
        }
        u8 reason;
        u16 more = transmit_chains(guest, queue, queue->next + used, available - used, frames[done], &reason);
        used += more;
        if (more)
            rte_pktmbuf_free(frames[done++]);
        else
            refuse_frame(&refused, frames[done++], reason);
        while (!more && reason == DROP_TX_ERROR && done < count) // they would meet the same buffer
            refuse_frame(&refused, frames[done++], reason);
    }
    if (used)
        give_back(guest, queue, used);
    while (done < count)
        refuse_frame(&refused, frames[done++], DROP_TX_QUEUE_FULL);
    return leave_refused(&refused, frames, count);
}
