// Frees what a writer has unlinked, once no forwarding core can still be reading it.
#pragma once

#include "cores.h"

bool rcu_init(void);

// A forwarding core is online while it may hold pointers into the tables.
void rcu_reader_online(void);
void rcu_reader_offline(void);
void rcu_reader_quiescent(void);

// From any other thread: waits until each core has finished the turn that it is in.
void rcu_await_readers(void);

// One writer at a time. `memory` came from malloc.
void rcu_retire(void *memory);
void rcu_retire_with(void *memory, void (*release)(void *));
// If anything was retired: waits until no packet is still being handled by it, and frees it.
void rcu_reclaim(void);
