// Chooses the addresses and ports that a new connection is translated to.
#pragma once

#include "connections.h"

enum { BINDING_PERSISTENT = 1, BINDING_HASH = 2, BINDING_RANDOM = 4 };

// binding_t of p4src/conntrack/connection.p4.
struct binding {
    u8 flags;
    u128 first_address, last_address;
    u16 first_port, last_port;
};

// Finds a reply tuple that no connection has. A range of up to 1,024 choices is searched whole, a larger one in part.
bool nat_search(const struct tuple *original, const struct binding *binding, struct tuple *reply);
