// The forwarding cores, numbered from 0. What a core writes is its own, found by `this_core`, and others only sum it.
#pragma once

#include "types.h"

enum { MOST_CORES = 64, CACHE_LINE = 64, ANY_NODE = -1 };
// The bytes between what two cores write at each burst. Within a page, a CPU fetches the lines after those that it
// reads, and would keep taking them from their owner.
enum { CORES_APART = 4096 };

// The runtime is always in the executable, where this is one instruction to reach.
#define P4_PER_THREAD __thread __attribute__((tls_model("local-exec")))

// Both are set before any table is made.
extern unsigned core_count;
extern int core_nodes[MOST_CORES]; // NUMA

// 0 on other threads too, so one that has paused forwarding acts in the first core's place.
extern P4_PER_THREAD unsigned this_core;

P4_INLINE bool has_several_cores(void) {
    return P4_UNLIKELY(core_count > 1);
}

#define FOR_EACH_CORE(core) for (unsigned core = 0; core < core_count; core++)

// A zeroed cache line for each core, CORES_APART from one to the next. Returns the first core's, or NULL.
// These two are for one thread at a time.
void *core_lines_create(void);
void core_lines_free(void *lines);

P4_INLINE void *core_line(void *lines, unsigned core) {
    return (u8 *)lines + (size_t)core * CORES_APART;
}

// Zeros that cost memory only where they are used, on huge pages if there are that many. NULL if there is no room.
// They stay until the process ends.
void *map_on_node(size_t bytes, int node);
// For whole pages that nothing has touched yet. The kernel may still take another node.
void prefer_node(void *pages, size_t bytes, int node);
