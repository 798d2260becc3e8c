// The runtime's side of the program's extern libraries.
#pragma once

#include "program.h"

enum { EXTERN_REPLY_BYTES = 1 << 20 };

void libraries_start(void);
bool libraries_own_register(const struct p4_register_info *array);
// For every core, of which the first to come does the work. Cheap enough for every burst.
// Returns whether it forwarded anything.
bool libraries_tend(void);

// Only while forwarding is paused.
void libraries_reset(void);
// False if no library of this name takes commands.
bool libraries_command(const char *name, const u8 *request, size_t length, u8 *reply, size_t *reply_length);
