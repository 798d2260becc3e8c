// A hash table of the values that some flows have in one mask.
#pragma once

#include "bits.h"

struct member {
    PyObject *payload; // owned, or NULL
    uint32_t hash;     // 0 in an empty slot
    int32_t number;    // the caller's: a priority or a count
    digit value[];
};

// All zero but for its mask, it is empty.
struct value_set {
    struct mask mask;
    size_t count, slot_count;
    char *slots;
};

void value_sets_seed(uint64_t seed);
// NULL if there is none. A member moves when the set changes.
struct member *value_set_find(const struct value_set *set, struct bits flow);
// After it, one addition cannot fail. False if there is no memory.
bool value_set_make_room(struct value_set *set);
// A new member has no payload, and 0 for its number.
struct member *value_set_add(struct value_set *set, struct bits flow);
// The caller takes its payload.
void value_set_remove(struct value_set *set, struct member *member);
void value_set_free(struct value_set *set);
