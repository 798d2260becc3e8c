#include "enter.h"

#include "derived.h"
#include "lookup.h"
#include "names.h"

static PyObject *constants_beside(const struct borrowed *packet, struct bits undecided) {
    struct scratch constants;
    scratch_set(&constants, held_bits(&packet->flow));
    scratch_take_out(&constants, held_bits(&packet->own));
    scratch_take_out(&constants, undecided);
    return number_of(bits_in(&constants));
}

static bool add_step(struct borrowed *packet, PyTypeObject *type, PyObject *number, PyObject *rule, PyObject *constants,
                     PyObject *undecided) {
    PyObject *own = held_number(&packet->own), *zero = PyLong_FromLong(0);
    PyObject *members[] = {number, rule, own, constants, zero, undecided};
    PyObject *step = own && constants && undecided ? type->tp_alloc(type, Py_ARRAY_LENGTH(members)) : NULL;
    for (size_t i = 0; step && i < Py_ARRAY_LENGTH(members); i++)
        PyTuple_SET_ITEM(step, i, Py_NewRef(members[i]));
    Py_DECREF(zero);
    if (step) // it is in no cycle, and the collector would walk millions of them
        PyObject_GC_UnTrack(step);
    return append_new(packet->steps, step);
}

// Most steps share their integers with the one before.
static bool add_usual_step(struct borrowed *packet, PyTypeObject *type, PyObject *number, PyObject *rule) {
    if (!packet->constants)
        packet->constants = constants_beside(packet, held_bits(&packet->derived));
    return add_step(packet, type, number, rule, packet->constants, packet->derived.number);
}

// Derived bits that are known by now are constants to this lookup, and it rests on their sources.
static bool add_deciding_step(struct borrowed *packet, PyTypeObject *type, PyObject *number, PyObject *rule,
                              struct bits decided) {
    if (!add_sources(&packet->proofs, packet->copies, packet->spent_ttl, decided))
        return false;
    scratch_take_out(held_to_change(&packet->unread), bits_in(&packet->proofs));
    struct scratch rest;
    scratch_set(&rest, held_bits(&packet->derived));
    scratch_take_out(&rest, decided);
    PyObject *constants = constants_beside(packet, bits_in(&rest)), *undecided = number_of(bits_in(&rest));
    bool done = add_step(packet, type, number, rule, constants, undecided);
    Py_XDECREF(constants);
    Py_XDECREF(undecided);
    return done;
}

static bool find_matched(struct scratch *matched, PyObject *table, struct bits derived) {
    scratch_set(matched, derived);
    if (!derived.count)
        return true;
    PyObject *number = PyObject_GetAttr(table, names.bits);
    struct bits of_rules;
    bool done = number && bits_of(number, &of_rules);
    if (done)
        scratch_and(matched, of_rules);
    Py_XDECREF(number);
    return done;
}

PyObject *enter(struct borrowed *packet, PyObject *number, PyObject *table, PyTypeObject *step_type) {
    if (!table)
        return add_usual_step(packet, step_type, number, Py_None) ? Py_NewRef(Py_None) : NULL;
    struct bits own = held_bits(&packet->own), unread = held_bits(&packet->unread);
    struct scratch left, matched;
    if (!find_matched(&matched, table, held_bits(&packet->derived)))
        return NULL;
    scratch_set(&left, unread);
    scratch_and(&left, own);
    if (bits_any(bits_in(&matched)) &&
        !add_undecided(&left, packet->copies, packet->spent_ttl, unread, bits_in(&matched)))
        return NULL;
    PyObject *rule = look_up(table, held_bits(&packet->flow), &left);
    if (!rule)
        return NULL;
    digit *still_unread = held_to_change(&packet->unread)->digits;
    for (Py_ssize_t i = 0; i < Py_MIN(unread.count, own.count); i++)
        still_unread[i] &= left.digits[i] | ~own.digits[i];
    scratch_take_out(&matched, bits_in(&left));
    if (!(bits_any(bits_in(&matched)) ? add_deciding_step(packet, step_type, number, rule, bits_in(&matched))
                                      : add_usual_step(packet, step_type, number, rule)))
        Py_CLEAR(rule);
    return rule;
}
