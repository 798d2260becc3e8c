#include "totals.h"

#include "enter.h"

enum { FEWEST_SLOTS = 64 };

struct total {
    PyObject *step; // the first of its rule, or NULL in an empty slot. The uses keep it alive.
    long long packets, bytes;
};

// Linear probing by the rule's address, at most half full.
struct totals {
    struct total *slots;
    size_t count, slot_count;
};

static PyObject *rule_of(PyObject *step) {
    return PyTuple_GET_ITEM(step, STEP_RULE);
}

static struct total *slot_for(const struct totals *totals, const PyObject *rule) {
    for (size_t place = (uintptr_t)rule * 0x9e3779b97f4a7c15u >> 32;; place++) {
        struct total *slot = &totals->slots[place & (totals->slot_count - 1)];
        if (!slot->step || rule_of(slot->step) == rule)
            return slot;
    }
}

static bool make_room(struct totals *totals) {
    if (2 * (totals->count + 1) <= totals->slot_count)
        return true;
    struct totals larger = {NULL, totals->count, Py_MAX(2 * totals->slot_count, (size_t)FEWEST_SLOTS)};
    if (!(larger.slots = PyMem_Calloc(larger.slot_count, sizeof *larger.slots)))
        return PyErr_NoMemory();
    for (size_t i = 0; i < totals->slot_count; i++)
        if (totals->slots[i].step)
            *slot_for(&larger, rule_of(totals->slots[i].step)) = totals->slots[i];
    PyMem_Free(totals->slots);
    *totals = larger;
    return true;
}

static bool append_use(PyObject *list, struct total total) {
    return append_new(list, Py_BuildValue("(O)LL", total.step, total.packets, total.bytes));
}

// A miss has no rule to go by, so it goes to `merged` as it is.
static bool add_use(struct totals *totals, PyObject *use, PyObject *merged) {
    PyObject *steps;
    long long packets, bytes;
    if (!PyArg_ParseTuple(use, "O!LL", &PyTuple_Type, &steps, &packets, &bytes))
        return false;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(steps); i++) {
        PyObject *step = PyTuple_GET_ITEM(steps, i);
        if (!PyTuple_Check(step) || PyTuple_GET_SIZE(step) <= STEP_RULE)
            return PyErr_Format(PyExc_TypeError, "a step is a tuple");
        if (rule_of(step) == Py_None) {
            if (!append_use(merged, (struct total){step, packets, bytes}))
                return false;
            continue;
        }
        if (!make_room(totals))
            return false;
        struct total *total = slot_for(totals, rule_of(step));
        if (!total->step) {
            total->step = step;
            totals->count++;
        }
        total->packets += packets;
        total->bytes += bytes;
    }
    return true;
}

PyObject *python_totals(PyObject *Py_UNUSED(module), PyObject *given) {
    PyObject *uses = PySequence_Tuple(given), *merged = uses ? PyList_New(0) : NULL;
    struct totals totals = {0};
    for (Py_ssize_t i = 0; merged && i < PyTuple_GET_SIZE(uses); i++)
        if (!add_use(&totals, PyTuple_GET_ITEM(uses, i), merged))
            Py_CLEAR(merged);
    for (size_t i = 0; merged && i < totals.slot_count; i++)
        if (totals.slots[i].step && !append_use(merged, totals.slots[i]))
            Py_CLEAR(merged);
    PyMem_Free(totals.slots);
    Py_XDECREF(uses);
    return merged;
}
