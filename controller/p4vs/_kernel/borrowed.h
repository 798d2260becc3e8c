// The part of a Traversal that the walk works on. It is borrowed between two handlers, and given back before each.
#pragma once

#include "bits.h"

// An integer attribute.
struct held {
    PyObject *number; // NULL while it is only in `scratch`
    bool has_changed; // since it was borrowed
    struct scratch scratch;
};

struct borrowed {
    bool is_borrowed;
    PyObject *view; // what Traversal.for_the_kernel gave, which holds the next four
    PyObject *tables, *steps, *copies;
    struct bits spent_ttl;
    PyObject *constants; // the flow less its own and derived bits, or NULL until a step needs it
    struct held flow, own, derived, unread, written;
    struct scratch proofs; // to be pinned
};

void borrowed_init(struct borrowed *borrowed);
void borrowed_free(struct borrowed *borrowed);

// These fail with a Python exception set. Each does nothing if it is done already.
bool borrow(struct borrowed *borrowed, PyObject *state);
bool give_back(struct borrowed *borrowed, PyObject *state);
// The reference stays with its holder.
PyObject *held_number(struct held *held);

// It takes the reference to `item`, which may be NULL.
static inline bool append_new(PyObject *list, PyObject *item) {
    bool done = item && !PyList_Append(list, item);
    Py_XDECREF(item);
    return done;
}

static inline struct scratch *held_to_change(struct held *held) {
    Py_CLEAR(held->number);
    held->has_changed = true;
    return &held->scratch;
}

static inline struct bits held_bits(const struct held *held) {
    return bits_in(&held->scratch);
}
