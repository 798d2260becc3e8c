#include "borrowed.h"

#include "names.h"

#define FOR_EACH_HELD(X) X(flow) X(own) X(derived) X(unread) X(written)

void borrowed_init(struct borrowed *borrowed) {
    borrowed->is_borrowed = false;
    borrowed->view = borrowed->constants = NULL;
#define INIT(name) borrowed->name.number = NULL;
    FOR_EACH_HELD(INIT)
}

void borrowed_free(struct borrowed *borrowed) {
    Py_XDECREF(borrowed->view);
    Py_XDECREF(borrowed->constants);
#define FREE(name) Py_XDECREF(borrowed->name.number);
    FOR_EACH_HELD(FREE)
}

static bool take(struct held *held, PyObject *state, PyObject *name) {
    PyObject *number = PyObject_GetAttr(state, name);
    struct bits bits;
    if (!number || !bits_of(number, &bits)) {
        Py_XDECREF(number);
        return false;
    }
    if (number != held->number)
        scratch_set(&held->scratch, bits);
    Py_XSETREF(held->number, number);
    held->has_changed = false;
    return true;
}

bool borrow(struct borrowed *borrowed, PyObject *state) {
    if (borrowed->is_borrowed)
        return true;
    Py_CLEAR(borrowed->constants);
    borrowed->proofs.count = 0;
    Py_XSETREF(borrowed->view, PyObject_CallMethodNoArgs(state, names.for_the_kernel));
    PyObject *ttl;
    if (!borrowed->view ||
        !PyArg_ParseTuple(borrowed->view, "OO!O!O", &borrowed->tables, &PyList_Type, &borrowed->steps, &PyTuple_Type,
                          &borrowed->copies, &ttl) ||
        !bits_of(ttl, &borrowed->spent_ttl))
        return false;
#define TAKE(name) &&take(&borrowed->name, state, names.name)
    return borrowed->is_borrowed = true FOR_EACH_HELD(TAKE);
}

PyObject *held_number(struct held *held) {
    return held->number ? held->number : (held->number = number_of(held_bits(held)));
}

static bool put_back(struct held *held, PyObject *state, PyObject *name) {
    return !held->has_changed || (held_number(held) && !PyObject_SetAttr(state, name, held->number));
}

static bool pin_proofs(struct bits proofs, PyObject *state) {
    if (!proofs.count)
        return true;
    PyObject *number = number_of(proofs);
    PyObject *answer = number ? PyObject_CallMethodOneArg(state, names.pin_proof, number) : NULL;
    Py_XDECREF(number);
    Py_XDECREF(answer);
    return answer;
}

bool give_back(struct borrowed *borrowed, PyObject *state) {
    if (!borrowed->is_borrowed)
        return true;
    borrowed->is_borrowed = false;
#define PUT_BACK(name) &&put_back(&borrowed->name, state, names.name)
    return true FOR_EACH_HELD(PUT_BACK) && pin_proofs(bits_in(&borrowed->proofs), state);
}
