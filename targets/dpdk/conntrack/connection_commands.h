// What a P4Runtime client may ask of the connection table. docs/conntrack.md has the format.
#pragma once

#include "types.h"

// Returns the reply's length. A request that is not understood gets an empty reply.
size_t connection_command(const u8 *request, size_t length, u8 *reply);
