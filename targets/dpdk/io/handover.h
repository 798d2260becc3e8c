// One datapath hands its state and its ports to the one that replaces it, over a unix socket.
//
// The process that started both leads (parent.h), and copies the tables itself through P4Runtime. The old datapath
// keeps all that it has, so it can take the ports back until it is stopped.
#pragma once

#include "types.h"

// In the old datapath. Those that return a string return NULL, or what went wrong.

// Takes the socket, and copies the libraries' state while forwarding goes on.
const char *handover_copy(int successor);

struct handover_pauses {
    u64 interfaces, devices; // nanoseconds in which neither datapath read Linux interfaces, and DPDK devices
};

// Copies what has changed since, and gives up the ports.
const char *handover_move(struct handover_pauses *pauses);
// Forwards as before. The successor must be gone, since it may have held devices.
void handover_resume(void);

// In the new one, whose ports are away until then. Handles one message; false after the last.
bool handover_receive(int predecessor);
