// The runtime's side of the program's extern libraries.
#pragma once

#include "types.h"

enum { EXTERN_REPLY_BYTES = 1 << 20 };

// For the forwarding core.
void libraries_start(void);
// Cheap enough for every burst. Returns whether it forwarded anything.
bool libraries_tend(void);

// Only while forwarding is paused.
void libraries_reset(void);
// False if no library of this name takes commands.
bool libraries_command(const char *name, const u8 *request, size_t length, u8 *reply, size_t *reply_length);
