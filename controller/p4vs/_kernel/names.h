// The Python attributes that the kernel reads and writes. Each is interned once.
#pragma once

#include <Python.h>

// clang-format off
#define FOR_EACH_NAME(X) \
    X(actions) X(actions_left) X(bits) X(clauses) X(conjunctions_met) X(derived) X(flow) X(for_the_kernel) X(frames) \
    X(handlers) X(is_conjunctive) X(needs_parsing) X(order_twins) X(ordinary) X(own) X(pin_proof) X(shortcut) \
    X(twin_orders) X(unread) X(written)
// clang-format on

#define AS_MEMBER(name) PyObject *name;
extern struct names { FOR_EACH_NAME(AS_MEMBER) } names;
