// What a port's text names, and ports that come and go. docs/ports.md has the texts.
// These are for any thread but the forwarding core. Those that return a string return NULL, or the cause.
#pragma once

#include "port.h"

enum { LONGEST_DEVICE_TEXT = 4095 };

enum opening {
    OPEN_NOW,
    OPEN_AGAIN, // an earlier datapath had it. If it cannot be opened, the port is there all the same, with its link
                // down
};

// Until devices_arrive(), a datapath that replaces another opens only what is neither handed over nor exclusive.
void devices_await_handover(void);
const char *devices_add(u32 number, u32 label, const char *text, enum opening opening);
const char *devices_remove(u32 number);
// Tries those again that could not be opened, ever more rarely. Call it about once a second.
void devices_retry(void);
void devices_close(void);

// For a handover. An exclusive device cannot be shared, so one datapath closes it before the next opens it.

// Shows each port whose `fd` the successor can adopt.
void devices_share(void (*show)(u16 number, int fd));
const char *devices_adopt(u32 number, int fd);
// Marks those that could not be opened here either. Returns whether there was any exclusive one.
bool devices_release(bool is_faulty[P4_PORT_LIMIT]);
// Opens the exclusive ones, and fails only for a port that is not marked. With NULL, it tries all that are away.
const char *devices_take(const bool is_faulty[P4_PORT_LIMIT]);
// Tries those too that the other datapath could not open.
void devices_arrive(void);

// For the drivers.

// In a pause, after a port has come, gone or changed.
void devices_note_change(void);

// Valid on this thread until the next.
__attribute__((format(printf, 1, 2))) const char *device_fault(const char *format, ...);

// Each sets the driver, with `fd`, `device` and `state`, of a port that nothing is sent to yet. If it fails, it
// leaves nothing open. `argument` is what follows the prefix in the port's name.
typedef const char *device_opener(struct port *port, const char *argument, enum opening opening);
device_opener port_open_linux, port_open_dpdk, port_open_tap, port_open_loop, port_open_queue;
device_opener port_open_vhost_server, port_open_vhost_client;

// Each takes the `fd` that another datapath opened.
typedef void device_adopter(struct port *port);
device_adopter port_adopt_linux, port_adopt_tap;
