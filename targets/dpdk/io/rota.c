#include "rota.h"

#include "cpu_port.h"
#include "fatal.h"
#include "miss_queue.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>

enum { NANOSECONDS_A_MILLISECOND = 1000000 };

u32 rota_version;

static struct rota rotas[MOST_CORES];
static bool is_reading;

// An event with no queue only wakes the core, so it is edge-triggered and need not be read.
static void watch(struct rota *rota, int fd, struct rx_queue *queue) {
    struct epoll_event event = {.events = queue ? EPOLLIN : EPOLLIN | EPOLLET, .data.ptr = queue};
    if (epoll_ctl(rota->epoll, EPOLL_CTL_ADD, fd, &event))
        fatal("cannot watch the ports: %s", strerror(errno));
}

void rotas_init(int stream_fd) {
    FOR_EACH_CORE(core) {
        rotas[core].epoll = epoll_create1(EPOLL_CLOEXEC);
        watch(&rotas[core], cpu_port_doorbell(core), NULL);
    }
    if (stream_fd >= 0)
        watch(&rotas[0], stream_fd, NULL);
}

struct rota *rota_of(unsigned core) {
    return &rotas[core];
}

static void draw_up(struct rota *rota) {
    struct rx_queue *watched[P4_PORT_LIMIT] = {0};
    rota->polled_count = rota->watched_count = 0;
    for (unsigned i = 0; is_reading && i < rx_queue_count; i++) {
        struct rx_queue *queue = rx_queues[i];
        if (P4_ACQUIRE(queue->core) != rota - rotas || !P4_ACQUIRE(queue->port->driver)->receive)
            continue;
        if (queue->port->fd < 0)
            rota->polled[rota->polled_count++] = queue;
        else
            watched[queue->port->number] = queue;
    }
    for (unsigned number = 0; number < P4_PORT_LIMIT; number++) {
        struct rx_queue *queue = watched[number];
        struct watch *was = &rota->watches[number];
        if (was->is_on && (!queue || was->fd != queue->port->fd)) {
            epoll_ctl(rota->epoll, EPOLL_CTL_DEL, was->fd, NULL);
            was->is_on = false;
        }
        if (queue && !was->is_on) {
            watch(rota, queue->port->fd, queue);
            *was = (struct watch){true, queue->port->fd};
        }
        rota->watched_count += queue != NULL;
    }
}

void rotas_draw_up(bool reads_ports) {
    is_reading = reads_ports;
    FOR_EACH_CORE(core) {
        draw_up(&rotas[core]);
    }
    rota_version++;
}

void rotas_outdate(void) {
    __atomic_add_fetch(&rota_version, 1, __ATOMIC_RELEASE);
    cpu_port_wake_all();
}

// A queue whose packets wait here for the controller stays, or its later ones would overtake them.
static bool give_away_queues(void) {
    bool any = false;
    for (unsigned i = 0; i < rx_queue_count; i++) {
        struct rx_queue *queue = rx_queues[i];
        unsigned wanted = P4_PEEK(queue->wanted_core);
        if (P4_ACQUIRE(queue->core) != this_core || wanted == this_core || miss_queue_may_hold(queue->port->number))
            continue;
        ports_settle();
        P4_PUBLISH(queue->core, wanted);
        any = true;
    }
    return any;
}

void rota_renew(struct rota *rota) {
    rota->version = P4_ACQUIRE(rota_version);
    if (give_away_queues())
        rotas_outdate();
    draw_up(rota);
}

unsigned rota_wait(struct rota *rota, u64 nanoseconds, struct rx_queue *ready[MOST_READY]) {
    int milliseconds = nanoseconds / NANOSECONDS_A_MILLISECOND;
    if (nanoseconds && !milliseconds &&
        ppoll(&(struct pollfd){.fd = rota->epoll, .events = POLLIN}, 1, &(struct timespec){0, nanoseconds}, NULL) <= 0)
        return 0;
    struct epoll_event events[MOST_READY];
    unsigned count = 0;
    for (int i = 0, all = epoll_wait(rota->epoll, events, MOST_READY, milliseconds); i < all; i++)
        if (events[i].data.ptr)
            ready[count++] = events[i].data.ptr;
    return count;
}
