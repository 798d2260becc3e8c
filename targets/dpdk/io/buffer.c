#include "buffer.h"

#include "fatal.h"

#include <rte_errno.h>

enum { PRIVATE_BYTES = sizeof(u64), CORE_CACHE = 256, OVERHEAD_BYTES = 512, SPARE_MEGABYTES = 128 };

static struct rte_mempool *small_pool, *large_pool;

unsigned buffers_megabytes(unsigned small_count) {
    u64 small = (u64)small_count * (RTE_MBUF_DEFAULT_BUF_SIZE + OVERHEAD_BYTES);
    u64 large = (u64)LARGE_BUFFERS * (UINT16_MAX + OVERHEAD_BYTES);
    // On small pages a buffer may not cross a page boundary, which can waste as much again.
    return (2 * (small + large) >> 20) + SPARE_MEGABYTES;
}

void buffers_init(unsigned small_count) {
    small_pool = rte_pktmbuf_pool_create("small", small_count, CORE_CACHE, PRIVATE_BYTES, RTE_MBUF_DEFAULT_BUF_SIZE,
                                         SOCKET_ID_ANY);
    large_pool = rte_pktmbuf_pool_create("large", LARGE_BUFFERS, 0, PRIVATE_BYTES, UINT16_MAX, SOCKET_ID_ANY);
    if (!small_pool || !large_pool)
        fatal("cannot make %u packet buffers: %s; free some memory or lower --buffers", small_count,
              rte_strerror(rte_errno));
}

struct rte_mempool *buffers_small_pool(void) {
    return small_pool;
}

struct rte_mbuf *buffer_allocate(u32 length) {
    if (length > UINT16_MAX - RTE_PKTMBUF_HEADROOM)
        return NULL;
    struct rte_mbuf *frame = rte_pktmbuf_alloc(length <= RTE_MBUF_DEFAULT_DATAROOM ? small_pool : large_pool);
    if (frame)
        frame->pkt_len = frame->data_len = length;
    return frame;
}

struct rte_mbuf *buffer_holding(const void *data, u32 length) {
    struct rte_mbuf *frame = buffer_allocate(length);
    if (frame)
        memcpy(buffer_data(frame), data, length);
    return frame;
}

struct rte_mbuf *buffer_copy(struct rte_mbuf *frame) {
    struct rte_mbuf *copy = buffer_allocate(frame->pkt_len);
    if (!copy)
        return NULL;
    u8 *to = buffer_data(copy);
    for (const struct rte_mbuf *segment = frame; segment; to += segment->data_len, segment = segment->next)
        memcpy(to, buffer_data(segment), segment->data_len);
    if (frame->priv_size == PRIVATE_BYTES)
        *buffer_capture_time(copy) = *buffer_capture_time(frame);
    return copy;
}
