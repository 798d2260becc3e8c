// The receive queues that one core reads: those that it polls, and those whose `fd` it watches.
#pragma once

#include "rx_queues.h"

enum { MOST_READY = 64 };

struct rota {
    u32 version;
    unsigned polled_count, watched_count;
    int epoll;
    struct rx_queue *polled[P4_PORT_LIMIT * MOST_QUEUES];
    struct watch {
        bool is_on;
        int fd;
    } watches[P4_PORT_LIMIT];
} __attribute__((aligned(CACHE_LINE)));

extern u32 rota_version;

// `stream_fd`, unless -1, wakes the first core.
void rotas_init(int stream_fd);
struct rota *rota_of(unsigned core);
// While forwarding is paused. All are empty unless `reads_ports`.
void rotas_draw_up(bool reads_ports);
// From a core: each then draws up its own anew, and gives away the queues that are to move.
void rotas_outdate(void);

// For the core whose rota it is.

void rota_renew(struct rota *rota);

P4_INLINE void rota_refresh(struct rota *rota) {
    if (P4_UNLIKELY(rota->version != P4_ACQUIRE(rota_version)))
        rota_renew(rota);
}

// Until a watched queue is ready, the core's doorbell rings or the time is up. Returns how many are ready.
unsigned rota_wait(struct rota *rota, u64 nanoseconds, struct rx_queue *ready[MOST_READY]);
