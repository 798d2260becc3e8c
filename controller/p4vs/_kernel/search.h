// Tuple space search, as in Classifier.lookup. An order is a list of twins.
#pragma once

#include "twin.h"

struct winner {
    PyObject *rule; // borrowed from its twin, or None
    int priority;
};

// A new reference to the order of the classifier that the table has by this name, or NULL with an exception.
PyObject *order_for(PyObject *table, PyObject *name, struct bits flow);
// Among rules `above` a priority. The bits that it rests on leave `unread`.
struct winner search(PyObject *order, struct bits flow, struct scratch *unread, int above);
// Takes out of `unread` what shows which rules above a priority match, and which do not.
void settle_all(PyObject *order, struct bits flow, struct scratch *unread, int above);

static inline struct twin *twin_at(PyObject *order, Py_ssize_t index) {
    return (struct twin *)PyList_GET_ITEM(order, index);
}
