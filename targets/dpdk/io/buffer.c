#include "buffer.h"

#include "fatal.h"

#include <rte_eal.h>
#include <rte_errno.h>

// The private area is a whole cache line, so that frames start on one.
enum { PRIVATE_BYTES = RTE_CACHE_LINE_SIZE, CORE_CACHE = 256, OVERHEAD_BYTES = 512, SPARE_MEGABYTES = 128 };
enum { HUGE_PAGE_BYTES = 2 << 20, LARGE_CORE_CACHE = 32 };

static struct rte_mempool *small_pools[MOST_CORES], *large_pool; // a node's cores share a small one
static bool shared_with_devices;

static unsigned first_core_on(int node) {
    FOR_EACH_CORE(core) {
        if (core_nodes[core] == node)
            return core;
    }
    return 0;
}

// A core's cache may grow past its size.
static unsigned large_count(void) {
    return LARGE_BUFFERS + 2 * LARGE_CORE_CACHE * core_count;
}

unsigned buffers_megabytes(unsigned small_count, bool has_hugepages) {
    u64 small = 0;
    FOR_EACH_CORE(core) {
        if (first_core_on(core_nodes[core]) == core)
            small += (u64)small_count * (RTE_MBUF_DEFAULT_BUF_SIZE + OVERHEAD_BYTES);
    }
    u64 large = (u64)large_count() * (UINT16_MAX + OVERHEAD_BYTES);
    // On small pages a buffer may not cross a page boundary, which can waste as much again.
    return ((has_hugepages ? 1 : 2) * (small + large) >> 20) + SPARE_MEGABYTES;
}

// Without hugepages DPDK's memory is on small pages, and nearly every buffer costs a TLB miss.
// Linux backs private memory with transparent huge pages instead, but only software can reach that.
static struct rte_mempool *create_private_pool(const char *name, unsigned count, int node) {
    const u16 data_bytes = RTE_MBUF_DEFAULT_BUF_SIZE;
    struct rte_pktmbuf_pool_private layout = {.mbuf_data_room_size = data_bytes, .mbuf_priv_size = PRIVATE_BYTES};
    struct rte_mempool *pool =
        rte_mempool_create_empty(name, count, sizeof(struct rte_mbuf) + PRIVATE_BYTES + data_bytes, CORE_CACHE,
                                 sizeof layout, SOCKET_ID_ANY, RTE_MEMPOOL_F_NO_IOVA_CONTIG);
    if (!pool || rte_mempool_set_ops_byname(pool, "ring_mp_mc", NULL))
        return NULL;
    size_t bytes = (size_t)count * (pool->header_size + pool->elt_size + pool->trailer_size) + HUGE_PAGE_BYTES;
    char *memory = map_on_node(bytes, node);
    if (!memory) {
        rte_errno = errno;
        return NULL;
    }
    rte_pktmbuf_pool_init(pool, &layout);
    if (rte_mempool_populate_iova(pool, memory, (uintptr_t)memory, bytes, NULL, NULL) != (int)count)
        return NULL;
    rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
    return pool;
}

static struct rte_mempool *create_small_pool(unsigned count, int node) {
    char name[RTE_MEMPOOL_NAMESIZE];
    snprintf(name, sizeof name, "small%d", node);
    if (!shared_with_devices)
        return create_private_pool(name, count, node);
    // The node may have no hugepages left.
    return rte_pktmbuf_pool_create(name, count, CORE_CACHE, PRIVATE_BYTES, RTE_MBUF_DEFAULT_BUF_SIZE, node)
               ?: rte_pktmbuf_pool_create(name, count, CORE_CACHE, PRIVATE_BYTES, RTE_MBUF_DEFAULT_BUF_SIZE,
                                          SOCKET_ID_ANY);
}

void buffers_init(unsigned small_count) {
    shared_with_devices |= rte_eal_has_hugepages();
    bool has_all = (large_pool = rte_pktmbuf_pool_create("large", large_count(), LARGE_CORE_CACHE, PRIVATE_BYTES,
                                                         UINT16_MAX, SOCKET_ID_ANY));
    for (unsigned core = 0; core < core_count && has_all; core++)
        has_all = (small_pools[core] = small_pools[first_core_on(core_nodes[core])]
                                           ?: create_small_pool(small_count, core_nodes[core]));
    if (!has_all)
        fatal("cannot make %u packet buffers: %s; free some memory or lower --buffers", small_count,
              rte_strerror(rte_errno));
}

static bool driver_copies(const char *devargs) {
    static const char *const copying_drivers[] = {"net_af_packet", "net_null", "net_pcap",
                                                  "net_ring",      "net_tap",  "net_vhost"};
    bool copies = false;
    for (unsigned i = 0; i < RTE_DIM(copying_drivers); i++)
        copies |= strncmp(devargs, copying_drivers[i], strlen(copying_drivers[i])) == 0;
    return copies;
}

void buffers_note_device(const char *devargs) {
    shared_with_devices |= !driver_copies(devargs);
}

bool buffers_suit_device(const char *devargs) {
    return shared_with_devices || driver_copies(devargs);
}

struct rte_mempool *buffers_small_pool(int node) {
    return small_pools[first_core_on(node)];
}

bool buffers_allocate_small(struct rte_mbuf **frames, unsigned count) {
    return !count || rte_pktmbuf_alloc_bulk(small_pools[this_core], frames, count) == 0;
}

struct rte_mbuf *buffer_allocate(u32 length) {
    if (length > UINT16_MAX - RTE_PKTMBUF_HEADROOM)
        return NULL;
    struct rte_mbuf *frame =
        rte_pktmbuf_alloc(length <= RTE_MBUF_DEFAULT_DATAROOM ? small_pools[this_core] : large_pool);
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
    buffer_inherit_origin(copy, frame);
    if (buffer_is_unfinished(frame))
        buffer_leave_unfinished(copy, *buffer_unfinished(frame));
    return copy;
}

void buffer_inherit_origin(struct rte_mbuf *frame, struct rte_mbuf *from) {
    buffer_inherit_in_port(frame, from);
    frame->ol_flags = from->ol_flags & BUFFER_LOOPS;
    if (from->priv_size == PRIVATE_BYTES)
        *buffer_capture_time(frame) = *buffer_capture_time(from);
}
