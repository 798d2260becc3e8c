// The values that rules have in one field, in order. A flow shares the longest prefix with one of its two neighbours.
#pragma once

#include "bits.h"

enum { MOST_FIELD_WORDS = 128 / PyLong_SHIFT + 2 };

// All zero but for its mask, it is empty.
struct prefixes {
    struct mask mask;
    size_t count, capacity;
    size_t sorted; // the rest are sorted in when they are next needed, so that many additions cost one sort
    digit *values;
};

// After it, one addition cannot fail. False if there is no memory.
bool prefixes_make_room(struct prefixes *set);
void prefixes_add(struct prefixes *set, struct bits flow);
// Once for each time that it was added.
void prefixes_remove(struct prefixes *set, struct bits flow);
// As PrefixTrie.tell_apart. `prefix` has room for MOST_FIELD_WORDS, and gets none if the flow equals a value.
void prefixes_tell_apart(struct prefixes *set, struct bits flow, struct mask *prefix);
void prefixes_free(struct prefixes *set);
