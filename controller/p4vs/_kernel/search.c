#include "search.h"

#include "names.h"

static bool are_twins(PyObject *list) {
    bool all = PyList_Check(list);
    for (Py_ssize_t i = 0; all && i < PyList_GET_SIZE(list); i++)
        all = Py_IS_TYPE(PyList_GET_ITEM(list, i), &twin_type);
    return all || PyErr_Format(PyExc_TypeError, "an order is a list of twins");
}

static PyObject *new_order(PyObject *classifier, struct bits flow) {
    PyObject *number = number_of(flow);
    PyObject *order = number ? PyObject_CallMethodOneArg(classifier, names.order_twins, number) : NULL;
    Py_XDECREF(number);
    if (order && !are_twins(order))
        Py_CLEAR(order);
    return order;
}

PyObject *order_for(PyObject *table, PyObject *name, struct bits flow) {
    PyObject *classifier = PyObject_GetAttr(table, name), *order = NULL;
    PyObject *orders = classifier ? PyObject_GetAttr(classifier, names.twin_orders) : NULL;
    if (orders) {
        bool has_any = Py_IS_TYPE(orders, &twin_type);
        const struct member *known = has_any ? value_set_find(&((struct twin *)orders)->best, flow) : NULL;
        order = known ? Py_NewRef(known->payload) : new_order(classifier, flow);
    }
    Py_XDECREF(classifier);
    Py_XDECREF(orders);
    return order;
}

static const struct member *probe(struct twin *twin, struct bits flow, struct scratch *unread) {
    const struct member *match = value_set_find(&twin->best, flow);
    if (!(twin->was_missed = !match))
        scratch_clear(unread, &twin->best.mask);
    return match;
}

static void rule_out_missed(PyObject *order, Py_ssize_t probed, struct bits flow, struct scratch *unread) {
    for (Py_ssize_t i = 0; i < probed; i++)
        if (twin_at(order, i)->was_missed)
            twin_rule_out(twin_at(order, i), flow, unread);
}

struct winner search(PyObject *order, struct bits flow, struct scratch *unread, int above) {
    struct winner winner = {Py_None, above};
    Py_ssize_t probed = 0;
    for (; probed < PyList_GET_SIZE(order) && twin_at(order, probed)->ceiling > winner.priority; probed++) {
        const struct member *match = probe(twin_at(order, probed), flow, unread);
        if (match && match->number > winner.priority)
            winner = (struct winner){best_of(match), match->number};
    }
    rule_out_missed(order, probed, flow, unread);
    return winner;
}

void settle_all(PyObject *order, struct bits flow, struct scratch *unread, int above) {
    Py_ssize_t probed = 0;
    for (; probed < PyList_GET_SIZE(order) && twin_at(order, probed)->max_priority > above; probed++)
        probe(twin_at(order, probed), flow, unread);
    rule_out_missed(order, probed, flow, unread);
}
