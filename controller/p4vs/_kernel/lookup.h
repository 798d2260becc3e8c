// A lookup in one OpenFlow table, as FlowTable.lookup does it.
#pragma once

#include "bits.h"

// A new reference to the winner or None, or NULL with an exception. The bits that it rests on leave `unread`.
PyObject *look_up(PyObject *table, struct bits flow, struct scratch *unread);

PyObject *python_look_up(PyObject *module, PyObject *const arguments[], Py_ssize_t count);
