// Makes DPDK's null driver behave like a network card under load, inside whichever switch it is preloaded into.
//
// Frames arrive on net_null1 by the clock, and are lost if its ring is full. What any port sends is counted and timed.
// With BENCH_NEIGHBOUR there is a second source, on net_null4, which has what net_null5 sends to itself.
// It runs on the forwarding core, and so leaves the other core to the slow path. generator.py is the other side.

#include <dlfcn.h>
#include <fcntl.h>
#include <rte_ethdev.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RING = 4096, MOST_SAMPLES = 1 << 20, STAMP_BYTES = 6, MOST_QUEUES = 8 };
static const uint64_t STAMP_MASK = (1ull << 8 * STAMP_BYTES) - 1;

// Only its head is written, as no switch reads a payload.
struct frame {
    uint8_t head[126];
    uint16_t length;
};

struct shared {
    uint64_t frame_count, rate, total, is_timed, wanted_trial;
    uint64_t trial, taken, sent, sample_count, read;
    uint64_t padding[6];
    uint32_t nanoseconds[MOST_SAMPLES];
    struct frame frames[];
};

static struct source {
    const char *variable, *device;
    struct shared *shared;
    struct rte_mempool *pool;
    uint64_t start, next_frame;
} first = {.variable = "BENCH_GENERATOR", .device = "net_null1"},
  neighbour = {.variable = "BENCH_NEIGHBOUR", .device = "net_null4"};

static bool is_named(uint16_t port, const char *wanted) {
    char name[RTE_ETH_NAME_MAX_LEN];
    return !rte_eth_dev_get_name_by_port(port, name) && !strcmp(name, wanted);
}

static struct source *source_of(uint16_t port) {
    bool is_neighbours =
        getenv(neighbour.variable) && (is_named(port, neighbour.device) || is_named(port, "net_null5"));
    struct source *source = is_neighbours ? &neighbour : &first;
    if (source->shared)
        return source;
    int file = open(getenv(source->variable), O_RDWR);
    source->shared = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (source->shared == MAP_FAILED)
        rte_exit(1, "cannot map the file that %s names\n", source->variable);
    close(file);
    return source;
}

static void begin_trial(struct source *source, uint64_t trial) {
    struct shared *shared = source->shared;
    shared->taken = shared->sent = shared->sample_count = shared->read = source->next_frame = 0;
    source->start = rte_rdtsc();
    __atomic_store_n(&shared->trial, trial, __ATOMIC_RELEASE);
}

static uint64_t frames_waiting(struct source *source, double cycles_a_frame) {
    struct shared *shared = source->shared;
    if (!shared->rate)
        return shared->total - shared->taken;
    uint64_t arrived = RTE_MIN(shared->total, (uint64_t)((rte_rdtsc() - source->start) / cycles_a_frame));
    if (arrived > shared->taken + RING)
        shared->taken = arrived - RING;
    return arrived - shared->taken;
}

static uint8_t *stamp_of(struct rte_mbuf *packet) {
    return rte_pktmbuf_mtod_offset(packet, uint8_t *, packet->data_len - STAMP_BYTES);
}

static uint16_t receive(uint16_t port __rte_unused, uint16_t queue __rte_unused, struct rte_mbuf *packets[],
                        uint16_t count, uint16_t room, void *context) {
    struct source *source = context;
    struct shared *shared = source->shared;
    uint64_t wanted = __atomic_load_n(&shared->wanted_trial, __ATOMIC_ACQUIRE);
    if (!wanted)
        return 0;
    if (wanted != shared->trial)
        begin_trial(source, wanted);
    double cycles_a_frame = shared->rate ? (double)rte_get_tsc_hz() / shared->rate : 0;
    count = RTE_MIN(frames_waiting(source, cycles_a_frame), room);
    if (!count || rte_pktmbuf_alloc_bulk(source->pool, packets, count))
        return 0;
    uint64_t next_frame = source->next_frame;
    for (unsigned i = 0; i < count; i++) {
        const struct frame *frame = &shared->frames[next_frame];
        next_frame = next_frame + 1 < shared->frame_count ? next_frame + 1 : 0;
        uint8_t *data = rte_pktmbuf_mtod(packets[i], uint8_t *);
        memcpy(data, frame->head, 64);
        if (frame->length > 64)
            memcpy(data + 64, frame->head + 64, sizeof frame->head - 64);
        packets[i]->pkt_len = packets[i]->data_len = frame->length;
    }
    for (unsigned i = 0; i < count && shared->is_timed; i++) {
        uint64_t arrival = (shared->taken + i + 1) * cycles_a_frame;
        memcpy(stamp_of(packets[i]), &arrival, STAMP_BYTES);
    }
    source->next_frame = next_frame;
    shared->taken += count;
    shared->read += count;
    return count;
}

static uint16_t transmit(uint16_t port __rte_unused, uint16_t queue __rte_unused, struct rte_mbuf *packets[],
                         uint16_t count, void *context) {
    const struct source *source = context;
    struct shared *shared = source->shared;
    shared->sent += count;
    for (unsigned i = 0; i < count && shared->is_timed && shared->sample_count < MOST_SAMPLES; i++) {
        uint64_t arrival = 0;
        memcpy(&arrival, stamp_of(packets[i]), STAMP_BYTES);
        double nanoseconds = ((rte_rdtsc() - source->start - arrival) & STAMP_MASK) * 1e9 / rte_get_tsc_hz();
        shared->nanoseconds[shared->sample_count++] = RTE_MIN(nanoseconds, (double)UINT32_MAX);
    }
    return count;
}

// A switch may set a queue up several times, and callbacks stay.
int rte_eth_rx_queue_setup(uint16_t port, uint16_t queue, uint16_t size, unsigned socket,
                           const struct rte_eth_rxconf *settings, struct rte_mempool *pool) {
    __typeof__(rte_eth_rx_queue_setup) *real = dlsym(RTLD_NEXT, __func__);
    int result = real(port, queue, size, socket, settings, pool);
    struct source *source = source_of(port);
    if (!result && !queue && is_named(port, source->device)) {
        if (!source->pool)
            rte_eth_add_rx_callback(port, queue, receive, source);
        source->pool = pool;
    }
    return result;
}

int rte_eth_tx_queue_setup(uint16_t port, uint16_t queue, uint16_t size, unsigned socket,
                           const struct rte_eth_txconf *settings) {
    static const void *callbacks[RTE_MAX_ETHPORTS][MOST_QUEUES];
    __typeof__(rte_eth_tx_queue_setup) *real = dlsym(RTLD_NEXT, __func__);
    int result = real(port, queue, size, socket, settings);
    if (!result && queue < MOST_QUEUES && !callbacks[port][queue])
        callbacks[port][queue] = rte_eth_add_tx_callback(port, queue, transmit, source_of(port));
    return result;
}
