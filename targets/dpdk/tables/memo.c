#include "memo.h"

#include "rcu.h"

#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

// It costs memory only where it is used.
static void *map_zeros(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static size_t mapped_bytes(u32 bytes) {
    size_t slack = bytes == LARGE_MEMO_BYTES ? HUGE_PAGE_BYTES : 0;
    return core_count * (bytes + sizeof(struct memo_copies)) + sizeof(struct memo) + slack;
}

struct memo *memo_create(const struct memo_key *key, unsigned key_offset, u32 bytes, const struct memo *former) {
    u8 *mapping = map_zeros(mapped_bytes(bytes)), *slots = mapping;
    if (!mapping)
        return NULL;
    if (bytes == LARGE_MEMO_BYTES) {
        slots += -(uintptr_t)slots % HUGE_PAGE_BYTES;
        madvise(slots, (size_t)core_count * bytes, MADV_HUGEPAGE);
    }
    u32 lines = (sizeof(struct p4_entry) + 8 * (key_offset + key->word_count) + CACHE_LINE - 1) / CACHE_LINE;
    struct memo *memo = (struct memo *)(slots + (size_t)core_count * bytes);
    *memo = (struct memo){.slot_bytes = lines * CACHE_LINE,
                          .slot_count = bytes / CACHE_LINE / lines,
                          .key = *key,
                          .bytes = bytes,
                          .mapping = mapping};
    FOR_EACH_CORE(core) {
        u8 *own = memo->by_core[core].slots = slots + (size_t)core * bytes;
        if (bytes == LARGE_MEMO_BYTES && former && P4_PEEK(former->by_core[core].lookups)) {
            prefer_node(own, bytes, core_nodes[core]);
            memset(own, 0, bytes); // so that the page faults are not the forwarding core's
        }
    }
    return memo;
}

static void unmap(void *memory) {
    const struct memo *memo = memory;
    munmap(memo->mapping, mapped_bytes(memo->bytes));
}

void memo_retire(struct memo *memo) {
    if (memo)
        rcu_retire_with(memo, unmap);
}

struct memo_log *memo_log_create(void) {
    struct memo_log *log = map_zeros(sizeof *log);
    if (log)
        log->generation = 1;
    return log;
}

void memo_log_free(struct memo_log *log) {
    if (log)
        munmap(log, sizeof *log);
}

u32 memo_free_source(const struct memo_log *log) {
    u32 source = 0;
    while (log && source < MEMO_SOURCES - 1 && log->sources[source].subtable)
        source++;
    return source;
}

static void advance(struct memo_log *log, u64 *last_change) {
    P4_PUBLISH(*last_change, log->generation + 1);
    P4_PUBLISH(log->generation, log->generation + 1);
}

void memo_note_insertion(struct memo_log *log, const struct subtable *subtable) {
    if (!log)
        return;
    P4_PUBLISH(log->sources[subtable->source].subtable, subtable);
    advance(log, &log->sources[subtable->source].last_insertion);
}

void memo_note_removal(struct memo_log *log, const struct subtable *subtable) {
    if (log)
        advance(log, &log->sources[subtable->source].last_removal);
}

void memo_forget_source(struct memo_log *log, const struct subtable *subtable) {
    if (log && log->sources[subtable->source].subtable == subtable)
        P4_PUBLISH(log->sources[subtable->source].subtable, NULL);
}
