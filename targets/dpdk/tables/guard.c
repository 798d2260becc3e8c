#include "guard.h"

#include <rte_pause.h>
#include <sched.h>

enum { SPINS_BEFORE_YIELDING = 1000 };

P4_PER_THREAD struct guard *packet_guard;
struct row_guard row_guards[ROW_GUARDS];

void spin_once(unsigned *spins) {
    if (++*spins < SPINS_BEFORE_YIELDING)
        rte_pause();
    else
        sched_yield();
}

void guard_wait(struct guard *guard) {
    for (unsigned spins = 0; P4_PEEK(guard->is_taken) || !guard_try(guard);)
        spin_once(&spins);
}
