// The kernel's copy of a subtable. With no stages or fields, it is simply a map from the bits of a flow to an object.
#pragma once

#include "prefixes.h"
#include "value_set.h"

struct twin {
    PyObject ob_base;
    struct value_set best;
    struct value_set *stages; // each member counts the values of `best` that have it
    struct prefixes *fields;
    unsigned stage_count, field_count;
    int max_priority;
    int ceiling;     // a lookup that has a rule of this priority goes no further
    bool was_missed; // by the lookup under way
};

extern PyTypeObject twin_type;

// A subtable's payload is its best rule for the value, and then the others by priority, or None.
static inline PyObject *best_of(const struct member *member) {
    return PyTuple_GET_ITEM(member->payload, 0);
}

// As Subtable.rule_out, but it takes the bits out of `unread`.
void twin_rule_out(struct twin *twin, struct bits flow, struct scratch *unread);
