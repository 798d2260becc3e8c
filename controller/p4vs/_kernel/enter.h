// A lookup and its step, as Traversal.enter makes them.
#pragma once

#include "borrowed.h"

enum { STEP_TABLE, STEP_RULE, STEP_OWN, STEP_CONSTANTS, STEP_EXCHANGED, STEP_UNDECIDED };

// A new reference to the winner or None, or NULL with an exception. `table` is NULL if it has never had a rule.
PyObject *enter(struct borrowed *packet, PyObject *number, PyObject *table, PyTypeObject *step_type);

PyObject *python_forget_steps(PyObject *module, PyObject *none);
