#include "lookup.h"

#include "names.h"
#include "search.h"

// A new list of the payloads that match, in subtables with a rule above this priority.
static PyObject *matching_clauses(PyObject *clauses, struct bits flow, int above) {
    PyObject *matches = PyList_New(0);
    for (Py_ssize_t i = 0; matches && i < PyList_GET_SIZE(clauses) && twin_at(clauses, i)->max_priority > above; i++) {
        const struct member *match = value_set_find(&twin_at(clauses, i)->best, flow);
        if (match && match->number > above && PyList_Append(matches, match->payload))
            Py_CLEAR(matches);
    }
    return matches;
}

// A new reference to an iterator over the conjunctions that are met: each is a priority, and a flow's `conj_id`.
static PyObject *conjunctions_met(PyObject *table, PyObject *clauses, struct bits flow, int above) {
    PyObject *matches = matching_clauses(clauses, flow, above), *met = matches;
    if (matches && PyList_GET_SIZE(matches)) {
        PyObject *priority = PyLong_FromLong(above);
        met = priority ? PyObject_CallMethodObjArgs(table, names.conjunctions_met, matches, priority, NULL) : NULL;
        Py_XDECREF(priority);
        Py_DECREF(matches);
    }
    PyObject *iterator = met ? PyObject_GetIter(met) : NULL;
    Py_XDECREF(met);
    return iterator;
}

// The rule of the first that has one, with the priority of its clauses.
static struct winner first_with_a_rule(PyObject *met, PyObject *ordinary, struct bits flow, struct scratch *unread) {
    struct winner winner = {Py_None, 0};
    struct scratch with_id;
    struct bits id;
    for (PyObject *each, *number; winner.rule == Py_None && (each = PyIter_Next(met)); Py_DECREF(each)) {
        if (!PyArg_ParseTuple(each, "iO", &winner.priority, &number) || !bits_of(number, &id)) {
            winner.rule = NULL;
            continue;
        }
        scratch_set(&with_id, flow);
        scratch_or(&with_id, id);
        winner.rule = search(ordinary, bits_in(&with_id), unread, -1).rule;
    }
    return PyErr_Occurred() ? (struct winner){0} : winner;
}

static PyObject *with_conjunctions(PyObject *table, PyObject *ordinary, struct bits flow, struct scratch *unread) {
    Py_ssize_t count = unread->count;
    unread->count = 0; // this search is only for the priority to beat
    int floor = search(ordinary, flow, unread, -1).priority;
    unread->count = count;
    PyObject *clauses = order_for(table, names.clauses, flow);
    PyObject *met = clauses ? conjunctions_met(table, clauses, flow, floor) : NULL;
    struct winner winner = met ? first_with_a_rule(met, ordinary, flow, unread) : (struct winner){0};
    if (winner.rule == Py_None) {
        winner.rule = search(ordinary, flow, unread, -1).rule;
        settle_all(clauses, flow, unread, floor);
    } else if (winner.rule) {
        search(ordinary, flow, unread, winner.priority - 1);
        settle_all(clauses, flow, unread, winner.priority - 1);
    }
    Py_XDECREF(clauses);
    Py_XDECREF(met);
    return winner.rule;
}

PyObject *look_up(PyObject *table, struct bits flow, struct scratch *unread) {
    PyObject *is_conjunctive = PyObject_GetAttr(table, names.is_conjunctive), *rule = NULL;
    PyObject *ordinary = is_conjunctive ? order_for(table, names.ordinary, flow) : NULL;
    if (ordinary && is_conjunctive == Py_False)
        rule = search(ordinary, flow, unread, -1).rule;
    else if (ordinary)
        rule = with_conjunctions(table, ordinary, flow, unread);
    Py_XINCREF(rule);
    Py_XDECREF(is_conjunctive);
    Py_XDECREF(ordinary);
    return rule;
}

PyObject *python_look_up(PyObject *Py_UNUSED(module), PyObject *const arguments[], Py_ssize_t count) {
    if (count != 3)
        return PyErr_Format(PyExc_TypeError, "look_up takes a table, a flow and its unread bits");
    struct bits flow, given;
    if (!bits_of(arguments[1], &flow) || !bits_of(arguments[2], &given))
        return NULL;
    struct scratch unread;
    scratch_set(&unread, given);
    PyObject *rule = look_up(arguments[0], flow, &unread);
    return rule ? Py_BuildValue("NN", rule, number_of(bits_in(&unread))) : NULL;
}
