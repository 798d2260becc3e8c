// The forwarding cores' loop. A core spins if it has a queue that must be polled, and otherwise sleeps while idle.
#pragma once

#include "pauses.h"

#include <sched.h>

struct forwarder_options {
    int cpus[MOST_CORES]; // one for each core; -1 if the only core may run on `any_cpu`
    cpu_set_t any_cpu;
    unsigned max_sleep;   // in microseconds: the longest nap of an idle core that polls
    int stream_fd;        // the frame stream's socket, or -1
    bool waits_for_ports; // it reads none, and leaves its CPUs to another datapath, until it is told to take them
};

// Leaves the ports unread until a controller that returns tickets is primary, or forwarder_stop() is called.
void forwarder_await_controller(void);
// Makes the calling thread the first core, and starts the others, which wait for forwarder_run().
void forwarder_start(const struct forwarder_options *options);
// On that thread. Returns after forwarder_stop().
void forwarder_run(void);
// From any thread.
void forwarder_stop(void);
pid_t forwarder_thread_id(unsigned core);

// For a job, or the thread that has paused forwarding.
void forwarder_take_cpus(void);
void forwarder_move_to(const cpu_set_t *cpus);
void forwarder_read_ports(bool wanted);
// After a port has come or gone, or has changed its device or its number of queues.
void forwarder_note_ports(void);

// For a forwarding core, after a port with an `fd` has gained or lost its driver's `receive`.
void forwarder_note_driver(void);
