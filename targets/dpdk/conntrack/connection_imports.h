// Connections that come from another switch.
#pragma once

#include "connections.h"

enum import_step { IMPORT_CHECK, IMPORT_ADD, IMPORT_REMOVE };
// Beside those of `enum refusal`.
enum { REFUSED_UNSOUND = 100, REFUSED_ORIGINAL_TAKEN, REFUSED_REPLY_TAKEN };

struct import_outcome {
    u32 done;    // how many came before the one that was refused
    u32 refusal; // or NOT_REFUSED
};

// Takes packed connections. To remove one, both of its tuples must be as given.
struct import_outcome connections_import(enum import_step step, const u8 *packed, size_t length);
