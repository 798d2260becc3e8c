// What the drivers for Linux interfaces share.
#pragma once

#include "port.h"

// `socket` is any socket in the interface's network namespace.
void interface_describe(int socket, const char *name, struct port_status *status);
// For an errno from sending.
enum drop_reason interface_refusal(int error);
