// C that a P4 program calls as extern functions; docs/p4-programs.md says how they are declared.
//
// The library NAME is a folder with NAME.h, whose sources define `const struct extern_library NAME_library`.
// No two of its functions ever run at once, unless it says that it is for several cores.
#pragma once

#include "buffer.h"
#include "clock.h"
#include "libraries.h"
#include "passes.h"
#include "program.h"

// Any may be NULL.
struct extern_library {
    // Once, before any frame.
    void (*start)(void);
    // Between bursts, once the clock has moved a millisecond. Forwarding waits for it.
    void (*tend)(void);
    // The pipeline config was set again, and the registers are zero.
    void (*reset)(void);
    // Answers a P4Runtime client, and returns the length of the reply. Forwarding waits for it.
    size_t (*command)(const u8 *request, size_t length, u8 reply[EXTERN_REPLY_BYTES]);
    // Without it, an upgrade carries only the registers.
    const struct library_transfer *transfer;
    // Then its externs and `tend` run on all cores at once. It guards its own state, and the `own_register` of its
    // transfer (guard.h). A packet that it keeps must be sent or discarded on the same core.
    bool is_for_several_cores;
};

// By its name in P4Info. Each ends the process if the program has none such.
const struct p4_register_info *extern_register(const char *name);
const struct p4_counter_info *extern_counter(const char *name);
