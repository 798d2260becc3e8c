// The forwarding core's loop. It spins if a port must be polled, and otherwise sleeps while idle.
#pragma once

#include <sched.h>
#include <stdbool.h>

// Leaves the ports unread until a controller that returns tickets is primary, or forwarder_stop() is called.
void forwarder_await_controller(void);
// Returns after forwarder_stop(). `stream_fd` is the frame stream's socket, or -1.
// One that `waits_for_ports` reads none, and leaves its `cpus` to another datapath, until it is told to take them.
void forwarder_run(int stream_fd, const cpu_set_t *cpus, bool waits_for_ports);
// From any thread.
void forwarder_stop(void);
// For one other thread at a time. Between the two, no packet is on its way.
void forwarder_pause(void);
void forwarder_resume(void);

typedef void forwarder_job(void *context);
// For one other thread, which waits while the forwarding core does the job between two bursts.
void forwarder_call(forwarder_job *job, void *context);

// For a job.
void forwarder_take_core(void);
void forwarder_read_ports(bool wanted);
// After a port has come, gone or changed its driver. Also for the thread that has paused forwarding.
void forwarder_note_ports(void);
