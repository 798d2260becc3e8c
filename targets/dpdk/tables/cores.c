#include "cores.h"

#include <linux/mempolicy.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HUGE_PAGE_BYTES = 2 << 20, MOST_NODES = 64 };

unsigned core_count = 1;
int core_nodes[MOST_CORES];
P4_PER_THREAD unsigned this_core;

static void *free_lines; // each starts with the next

void core_lines_free(void *lines) {
    *(void **)lines = free_lines;
    free_lines = lines;
}

void *core_lines_create(void) {
    u8 *pages = free_lines ? NULL : map_on_node(core_count * CORES_APART, ANY_NODE);
    for (unsigned at = 0; pages && at < CORES_APART; at += CACHE_LINE)
        core_lines_free(pages + at);
    void *lines = free_lines;
    if (!lines)
        return NULL;
    free_lines = *(void **)lines;
    FOR_EACH_CORE(core) {
        memset(core_line(lines, core), 0, CACHE_LINE);
    }
    return lines;
}

void prefer_node(void *pages, size_t bytes, int node) {
    if (node >= 0 && node < MOST_NODES)
        syscall(SYS_mbind, pages, bytes, MPOL_PREFERRED, &(u64){1ull << node}, MOST_NODES + 1, 0);
}

void *map_on_node(size_t bytes, int node) {
    size_t slack = bytes >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : 1;
    u8 *start = mmap(NULL, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    start += -(uintptr_t)start % slack;
    if (bytes >= HUGE_PAGE_BYTES) // they are touched at random, and on small pages each touch would miss the TLB
        madvise(start, bytes, MADV_HUGEPAGE);
    prefer_node(start, bytes, node);
    return start;
}
