#include "memo.h"

#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

// Slots cost memory only once they are used.
struct memo *memo_create(void) {
    u8 *memory = mmap(NULL, HUGE_PAGE_BYTES + MEMO_BYTES + sizeof(struct memo), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    memory += -(uintptr_t)memory % HUGE_PAGE_BYTES;
    madvise(memory, MEMO_BYTES, MADV_HUGEPAGE);
    struct memo *memo = (struct memo *)(memory + MEMO_BYTES);
    memo->slots = memory;
    return memo;
}

u32 memo_free_source(const struct memo *memo) {
    u32 source = 0;
    while (memo && source < MEMO_SOURCES - 1 && memo->sources[source].subtable)
        source++;
    return source;
}

static void advance(struct memo *memo, u64 *last_change) {
    P4_PUBLISH(*last_change, memo->generation + 1);
    P4_PUBLISH(memo->generation, memo->generation + 1);
}

void memo_note_insertion(struct memo *memo, const struct subtable *subtable) {
    if (!memo)
        return;
    P4_PUBLISH(memo->sources[subtable->source].subtable, subtable);
    advance(memo, &memo->sources[subtable->source].last_insertion);
}

void memo_note_removal(struct memo *memo, const struct subtable *subtable) {
    if (memo)
        advance(memo, &memo->sources[subtable->source].last_removal);
}

void memo_forget_source(struct memo *memo, const struct subtable *subtable) {
    if (memo && memo->sources[subtable->source].subtable == subtable)
        P4_PUBLISH(memo->sources[subtable->source].subtable, NULL);
}
