// The forwarding core's loop. It spins if a port must be polled, and otherwise sleeps while idle.
#pragma once

// Leaves the ports unread until a controller that returns tickets is primary, or forwarder_stop() is called.
void forwarder_await_controller(void);
// Returns after forwarder_stop(). `stream_fd` is the frame stream's socket, or -1.
void forwarder_run(int stream_fd);
// From any thread.
void forwarder_stop(void);
// For one other thread at a time. Between the two, no packet is on its way.
void forwarder_pause(void);
void forwarder_resume(void);
