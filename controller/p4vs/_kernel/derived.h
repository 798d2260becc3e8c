// What Packet knows of derived bits: copies of the packet's own, and a TTL that has lost hops.
#pragma once

#include "bits.h"

// `copies` is a tuple of Copy. `ttl` is empty unless the TTL has lost hops. These fail with a Python exception set.
// As Packet.undecided, among some bits.
bool add_undecided(struct scratch *to, PyObject *copies, struct bits ttl, struct bits unread, struct bits among);
// As Packet.sources_of.
bool add_sources(struct scratch *to, PyObject *copies, struct bits ttl, struct bits derived);
