#include "rcu.h"

#include <rte_rcu_qsbr.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_RETIRED = 16384, SPINS_BEFORE_SLEEP = 2000 };

static struct rte_rcu_qsbr *readers;
static struct retired {
    void *memory;
    void (*release)(void *);
} retired[MAX_RETIRED];
static size_t retired_count;

bool rcu_init(void) {
    readers = aligned_alloc(RTE_CACHE_LINE_SIZE, RTE_CACHE_LINE_ROUNDUP(rte_rcu_qsbr_get_memsize(MOST_CORES)));
    bool is_ready = readers && rte_rcu_qsbr_init(readers, MOST_CORES) == 0;
    FOR_EACH_CORE(core) {
        is_ready = is_ready && rte_rcu_qsbr_thread_register(readers, core) == 0;
    }
    return is_ready;
}

void rcu_reader_online(void) {
    rte_rcu_qsbr_thread_online(readers, this_core);
}

void rcu_reader_offline(void) {
    rte_rcu_qsbr_thread_offline(readers, this_core);
}

void rcu_reader_quiescent(void) {
    rte_rcu_qsbr_quiescent(readers, this_core);
}

void rcu_retire(void *memory) {
    rcu_retire_with(memory, free);
}

void rcu_retire_with(void *memory, void (*release)(void *)) {
    if (retired_count == MAX_RETIRED)
        rcu_reclaim();
    retired[retired_count++] = (struct retired){memory, release};
}

void rcu_await_readers(void) {
    u64 token = rte_rcu_qsbr_start(readers);
    // A reader may need this very CPU to get on.
    for (unsigned spins = 0; !rte_rcu_qsbr_check(readers, token, false); spins++)
        if (spins > SPINS_BEFORE_SLEEP)
            usleep(20);
}

void rcu_reclaim(void) {
    if (!retired_count)
        return;
    rcu_await_readers();
    for (; retired_count; retired_count--)
        retired[retired_count - 1].release(retired[retired_count - 1].memory);
}
