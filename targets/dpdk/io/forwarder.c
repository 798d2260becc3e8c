#include "forwarder.h"

#include "clock.h"
#include "cpu_port.h"
#include "fatal.h"
#include "frame_stream.h"
#include "libraries.h"
#include "miss_queue.h"
#include "rcu.h"
#include "turns.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <time.h>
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
    static time_t last;
    if (time(NULL) == last)
        return;
    last = time(NULL);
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
    tend_ports();
}

void forwarder_read_ports(bool wanted) {
    for (unsigned i = 0; wanted != reads_ports && i < port_count; i++) {
        if (ports[i]->fd >= 0 && wanted)
            watch(ports[i]->fd, ports[i]);
        else if (ports[i]->fd >= 0)
            epoll_ctl(epoll, EPOLL_CTL_DEL, ports[i]->fd, NULL);
    }
    reads_ports = wanted;
    forwarder_note_ports();
}

void forwarder_note_ports(void) {
    polled_count = watched_count = 0;
    for (unsigned i = 0; reads_ports && i < port_count; i++) {
        if (ports[i]->fd >= 0)
            watched_count++;
        else if (ports[i]->driver->receive)
            polled[polled_count++] = ports[i];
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
    if (!waits_for_ports) {
        forwarder_take_core();
        forwarder_read_ports(true);
    }

    enter_forwarding();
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
        bool may_sleep = !busy && !polled_count;
        if (may_sleep || watched_count)
            receive_ready(may_sleep ? IDLE_SLEEP_MS : 0);
        turns_end();
        rcu_reader_quiescent();
    }
    leave_forwarding();
}
