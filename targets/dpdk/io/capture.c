#include "capture.h"

#include "buffer.h"
#include "rcu.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <rte_cycles.h>
#include <stdlib.h>
#include <time.h>

enum { ALL_RINGS_BYTES = 16 << 20 };

struct ring {
    u8 *bytes;
    size_t size;
    u64 head, lost; // its core writes these,
    u64 tail;       // and the server this
} __attribute__((aligned(CACHE_LINE)));

struct capture {
    struct capture_request wanted;
    struct filter_instruction filter[MOST_FILTER_INSTRUCTIONS];
    u32 id;
    bool closed;
    u64 last_read;
    struct ring rings[MOST_CORES];
    u8 room[ALL_RINGS_BYTES];
};

u32 capture_kinds;

static struct capture *captures[MOST_CAPTURES];
static unsigned (*run_filter)(const struct filter_instruction *, const u8 *frame, unsigned length, unsigned present);
static int (*is_valid_filter)(const struct filter_instruction *, int count);

static u64 nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static void put(struct ring *ring, u64 at, const void *data, size_t bytes) {
    size_t start = at % ring->size, first = RTE_MIN(bytes, ring->size - start);
    memcpy(ring->bytes + start, data, first);
    memcpy(ring->bytes, (const u8 *)data + first, bytes - first);
}

static void get(const struct ring *ring, u64 at, void *data, size_t bytes) {
    size_t start = at % ring->size, first = RTE_MIN(bytes, ring->size - start);
    memcpy(data, ring->bytes + start, first);
    memcpy((u8 *)data + first, ring->bytes, bytes - first);
}

// `record` has the time once any frame of the burst has needed it.
static void offer(struct capture *capture, struct capture_record *record, const struct rte_mbuf *frame) {
    u32 length = frame->data_len;
    if (capture->wanted.instruction_count && !run_filter(capture->filter, buffer_data(frame), length, length))
        return;
    record->captured = RTE_MIN(length, capture->wanted.snap_length);
    struct ring *ring = &capture->rings[this_core];
    u64 end = ring->head + sizeof *record + record->captured;
    if (end - P4_ACQUIRE(ring->tail) > ring->size) {
        P4_ADD(ring->lost, 1);
        return;
    }
    record->time = record->time ?: nanoseconds(CLOCK_REALTIME);
    record->length = length;
    record->in_port = buffer_in_port(frame);
    put(ring, ring->head, record, sizeof *record);
    put(ring, ring->head + sizeof *record, buffer_data(frame), record->captured);
    P4_PUBLISH(ring->head, end);
}

static struct capture *wanting(unsigned slot, const struct capture_record *record) {
    struct capture *capture = P4_ACQUIRE(captures[slot]);
    if (!capture || P4_PEEK(capture->closed))
        return NULL;
    return capture->wanted.kinds & record->kind && capture->wanted.ports[record->port] ? capture : NULL;
}

void capture_frames(enum capture_kind kind, u16 port, struct rte_mbuf *const frames[], unsigned count) {
    struct capture_record record = {.port = port, .kind = kind};
    for (unsigned slot = 0; slot < MOST_CAPTURES; slot++) {
        struct capture *capture = wanting(slot, &record);
        for (unsigned i = 0; capture && i < count; i++)
            offer(capture, &record, frames[i]);
    }
}

void capture_drop(const struct rte_mbuf *frame, enum drop_reason reason) {
    struct capture_record record = {.port = buffer_in_port(frame), .kind = CAPTURE_DROPS, .reason = reason};
    for (unsigned slot = 0; slot < MOST_CAPTURES; slot++) {
        struct capture *capture = wanting(slot, &record);
        if (capture && capture->wanted.reasons[reason])
            offer(capture, &record, frame);
    }
}

// Only now, so that a datapath needs libpcap neither to be built nor to forward.
static bool load_libpcap(void) {
    static void *library;
    library = library ?: dlopen("libpcap.so.0.8", RTLD_NOW) ?: dlopen("libpcap.so.1", RTLD_NOW);
    if (library && !run_filter) {
        is_valid_filter = dlsym(library, "bpf_validate");
        run_filter = dlsym(library, "bpf_filter");
    }
    return run_filter && is_valid_filter;
}

// libpcap allows a jump backwards, with which a filter could hold the forwarding core for ever. It also aborts at
// an opcode that it has let through and does not know.
static bool is_harmless(struct filter_instruction instruction) {
    u16 code = instruction.code;
    if (code > UINT8_MAX)
        return false;
    switch (BPF_CLASS(code)) {
    case BPF_LD:
        if (BPF_MODE(code) == BPF_ABS || BPF_MODE(code) == BPF_IND)
            return BPF_SIZE(code) != (BPF_H | BPF_B);
        return code == (BPF_LD | BPF_IMM) || code == (BPF_LD | BPF_MEM) || code == (BPF_LD | BPF_LEN);
    case BPF_LDX:
        return code == (BPF_LDX | BPF_IMM) || code == (BPF_LDX | BPF_MEM) || code == (BPF_LDX | BPF_LEN) ||
               code == (BPF_LDX | BPF_B | BPF_MSH);
    case BPF_ALU:
        return code != (BPF_ALU | BPF_NEG | BPF_X);
    case BPF_JMP:
        return BPF_OP(code) != BPF_JA || (BPF_SRC(code) == BPF_K && instruction.constant < MOST_FILTER_INSTRUCTIONS);
    case BPF_RET:
        return code == (BPF_RET | BPF_K) || code == (BPF_RET | BPF_A);
    default:
        return code == BPF_ST || code == BPF_STX || code == (BPF_MISC | BPF_TAX) || code == (BPF_MISC | BPF_TXA);
    }
}

static const char *refusal_of(const struct filter_instruction *filter, u32 count) {
    if (count > MOST_FILTER_INSTRUCTIONS)
        return "the filter has over 4,096 instructions; write a shorter one";
    if (!load_libpcap())
        return "the datapath needs libpcap to filter; install libpcap0.8";
    bool harmless = is_valid_filter(filter, count);
    for (u32 i = 0; i < count; i++)
        harmless = harmless && is_harmless(filter[i]);
    return harmless ? NULL : "the filter loops or is unsound; write it without protochain";
}

static void publish_kinds(void) {
    u32 kinds = 0;
    for (unsigned slot = 0; slot < MOST_CAPTURES; slot++)
        kinds |= captures[slot] && !captures[slot]->closed ? captures[slot]->wanted.kinds : 0;
    P4_PUBLISH(capture_kinds, kinds);
}

const char *capture_start(const struct capture_request *request, const struct filter_instruction *filter, u32 *id) {
    static u32 last_id;
    const char *refusal = request->instruction_count ? refusal_of(filter, request->instruction_count) : NULL;
    if (refusal)
        return refusal;
    unsigned slot = 0;
    while (slot < MOST_CAPTURES && captures[slot])
        slot++;
    if (slot == MOST_CAPTURES)
        return "4 captures are running already; end one of them";
    struct capture *capture = aligned_alloc(CACHE_LINE, sizeof *capture);
    if (!capture)
        return "the datapath has no memory for a capture";
    explicit_bzero(capture, sizeof *capture); // so that the forwarding core takes no page faults
    capture->wanted = *request;
    FOR_EACH_CORE(core) {
        size_t size = ALL_RINGS_BYTES / core_count;
        capture->rings[core] = (struct ring){.bytes = capture->room + core * size, .size = size};
    }
    if (request->instruction_count)
        memcpy(capture->filter, filter, request->instruction_count * sizeof *filter);
    capture->last_read = nanoseconds(CLOCK_MONOTONIC);
    // An id of an earlier datapath must not name one of ours.
    last_id = last_id ? last_id + 1 : (u32)capture->last_read >> 1 | 1;
    capture->id = *id = last_id;
    P4_PUBLISH(captures[slot], capture);
    publish_kinds();
    return NULL;
}

static struct capture **slot_of(u32 id) {
    for (unsigned slot = 0; slot < MOST_CAPTURES; slot++)
        if (captures[slot] && captures[slot]->id == id)
            return &captures[slot];
    return NULL;
}

// NULL if all are empty.
static struct ring *ring_with_oldest(struct capture *capture, struct capture_record *oldest) {
    struct ring *found = NULL;
    for (struct ring *ring = capture->rings; ring < capture->rings + core_count; ring++) {
        if (ring->tail == P4_ACQUIRE(ring->head))
            continue;
        struct capture_record record;
        get(ring, ring->tail, &record, sizeof record);
        if (!found || record.time < oldest->time) {
            found = ring;
            *oldest = record;
        }
    }
    return found;
}

bool capture_read(u32 id, u8 *records, size_t *bytes, u64 *lost) {
    struct capture **slot = slot_of(id);
    if (!slot)
        return false;
    struct capture *capture = *slot;
    struct capture_record record = {0};
    size_t taken = 0;
    for (struct ring *ring; (ring = ring_with_oldest(capture, &record));) {
        size_t size = sizeof record + record.captured;
        if (taken + size > *bytes)
            break;
        get(ring, ring->tail, records + taken, size);
        P4_PUBLISH(ring->tail, ring->tail + size);
        taken += size;
    }
    *bytes = taken;
    *lost = 0;
    FOR_EACH_CORE(core) {
        *lost += P4_PEEK(capture->rings[core].lost);
    }
    capture->last_read = nanoseconds(CLOCK_MONOTONIC);
    return true;
}

void capture_close(u32 id) {
    struct capture **slot = slot_of(id);
    if (slot)
        P4_PUBLISH((*slot)->closed, true);
    publish_kinds();
}

void capture_stop(u32 id) {
    struct capture **slot = slot_of(id);
    if (!slot)
        return;
    struct capture *capture = *slot;
    P4_PUBLISH(*slot, NULL);
    publish_kinds();
    rcu_retire(capture);
    rcu_reclaim();
}

void captures_expire(void) {
    u64 now = nanoseconds(CLOCK_MONOTONIC);
    for (unsigned slot = 0; slot < MOST_CAPTURES; slot++)
        if (captures[slot] && now - captures[slot]->last_read > (u64)CAPTURE_LEASE_SECONDS * NS_PER_S)
            capture_stop(captures[slot]->id);
}
