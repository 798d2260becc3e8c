#include "forwarder.h"

#include "clock.h"
#include "cpu_port.h"
#include "fatal.h"
#include "frame_stream.h"
#include "libraries.h"
#include "miss_queue.h"
#include "port_loop.h"
#include "rcu.h"
#include "turns.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { IDLE_SLEEP_MS = 100, EVENTS = 64 };

static bool stopping, forwarding, pause_wanted;
static pthread_mutex_t pause_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pause_changed = PTHREAD_COND_INITIALIZER;
static struct {
    forwarder_job *job;
    void *context;
    sem_t done;
} call;

static const cpu_set_t *own_cpus;
static int epoll;
static bool reads_ports;
static unsigned polled_count, watched_count;
static struct port *polled[P4_PORT_LIMIT];
static struct watch {
    bool is_on;
    int fd;
} watches[P4_PORT_LIMIT];

void forwarder_pause(void) {
    pthread_mutex_lock(&pause_lock);
    P4_PUBLISH(pause_wanted, true);
    eventfd_write(cpu_port_doorbell(), 1);
    while (forwarding)
        pthread_cond_wait(&pause_changed, &pause_lock);
}

void forwarder_resume(void) {
    P4_PUBLISH(pause_wanted, false);
    pthread_cond_broadcast(&pause_changed);
    pthread_mutex_unlock(&pause_lock);
}

static void enter_forwarding(void) {
    pthread_mutex_lock(&pause_lock);
    while (pause_wanted)
        pthread_cond_wait(&pause_changed, &pause_lock);
    forwarding = true;
    pthread_mutex_unlock(&pause_lock);
    rcu_reader_online();
}

static void leave_forwarding(void) {
    ports_flush();
    rcu_reader_offline();
    pthread_mutex_lock(&pause_lock);
    forwarding = false;
    pthread_cond_broadcast(&pause_changed);
    pthread_mutex_unlock(&pause_lock);
}

void forwarder_stop(void) {
    P4_PUBLISH(stopping, true);
    eventfd_write(cpu_port_doorbell(), 1);
}

void forwarder_await_controller(void) {
    while (!miss_queue_is_enabled() && !P4_ACQUIRE(stopping))
        usleep(1000);
}

// An event with no port only wakes the loop, so it is edge-triggered and need not be read.
static void watch(int fd, struct port *port) {
    struct epoll_event event = {.events = port ? EPOLLIN : EPOLLIN | EPOLLET, .data.ptr = port};
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event))
        fatal("cannot watch the ports: %s", strerror(errno));
}

static void tend_ports(void) {
    static u64 due;
    if (P4_LIKELY(clock_now() < due))
        return;
    due = clock_now() + NANOSECONDS_A_SECOND;
    for (unsigned i = 0; reads_ports && i < port_count; i++)
        if (ports[i]->driver->tend)
            ports[i]->driver->tend(ports[i]);
}

static void receive_ready(int timeout_ms) {
    struct epoll_event events[EVENTS];
    rcu_reader_offline();
    int count = epoll_wait(epoll, events, EVENTS, timeout_ms);
    rcu_reader_online();
    clock_tick();
    libraries_tend();
    for (int i = 0; i < count; i++) {
        struct port *port = events[i].data.ptr;
        if (port)
            turns_offer(port);
    }
}

void forwarder_read_ports(bool wanted) {
    reads_ports = wanted;
    forwarder_note_ports();
}

void forwarder_note_ports(void) {
    polled_count = watched_count = 0;
    for (unsigned number = 0; number < P4_PORT_LIMIT; number++) {
        struct port *port = ports_by_number[number];
        struct watch *was = &watches[number];
        bool is_read = reads_ports && port && port->driver->receive, is_watched = is_read && port->fd >= 0;
        if (was->is_on && (!is_watched || was->fd != port->fd)) {
            epoll_ctl(epoll, EPOLL_CTL_DEL, was->fd, NULL);
            was->is_on = false;
        }
        if (is_watched && !was->is_on) {
            watch(port->fd, port);
            *was = (struct watch){true, port->fd};
        }
        watched_count += is_watched;
        if (is_read && !is_watched)
            polled[polled_count++] = port;
    }
}

void forwarder_take_core(void) {
    pthread_setaffinity_np(pthread_self(), sizeof *own_cpus, own_cpus);
}

void forwarder_call(forwarder_job *job, void *context) {
    sem_init(&call.done, 0, 0);
    call.context = context;
    P4_PUBLISH(call.job, job);
    eventfd_write(cpu_port_doorbell(), 1);
    while (sem_wait(&call.done))
        ;
}

static void answer_call(void) {
    clock_tick();
    call.job(call.context);
    P4_PUBLISH(call.job, NULL);
    sem_post(&call.done);
}

void forwarder_run(int stream_fd, const cpu_set_t *cpus, bool waits_for_ports) {
    own_cpus = cpus;
    epoll = epoll_create1(EPOLL_CLOEXEC);
    watch(cpu_port_doorbell(), NULL);
    if (stream_fd >= 0)
        watch(stream_fd, NULL);
    enter_forwarding();
    if (!waits_for_ports) {
        forwarder_take_core();
        forwarder_read_ports(true);
    }

    while (!P4_ACQUIRE(stopping)) {
        if (P4_UNLIKELY(P4_ACQUIRE(pause_wanted))) {
            leave_forwarding();
            enter_forwarding();
        }
        if (P4_UNLIKELY(P4_ACQUIRE(call.job)))
            answer_call();
        clock_tick();
        libraries_tend();
        bool busy = cpu_port_receive();
        busy |= frame_stream_receive();
        for (unsigned i = 0; i < polled_count; i++)
            turns_offer(polled[i]);
        miss_queue_expire();
        tend_ports();
        busy |= loops_receive();
        bool may_sleep = !busy && !polled_count;
        if (may_sleep || watched_count)
            receive_ready(may_sleep ? IDLE_SLEEP_MS : 0);
        turns_end();
        rcu_reader_quiescent();
    }
    leave_forwarding();
}
