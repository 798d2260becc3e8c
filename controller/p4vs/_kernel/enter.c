#include "enter.h"

#include "derived.h"
#include "lookup.h"
#include "names.h"

enum { RECENT_BITS = 12 };

// The latest step of each rule. Packets that miss together take many of the same, and sharing those saves memory.
static PyObject *recent_steps[1 << RECENT_BITS];

PyObject *python_forget_steps(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    for (size_t i = 0; i < Py_ARRAY_LENGTH(recent_steps); i++)
        Py_CLEAR(recent_steps[i]);
    Py_RETURN_NONE;
}

static struct bits constants_beside(struct scratch *constants, const struct borrowed *packet, struct bits undecided) {
    scratch_set(constants, held_bits(&packet->flow));
    scratch_take_out(constants, held_bits(&packet->own));
    scratch_take_out(constants, undecided);
    return bits_in(constants);
}

static PyObject *new_step(struct borrowed *packet, PyTypeObject *type, PyObject *number, PyObject *rule,
                          PyObject *constants, PyObject *undecided) {
    PyObject *own = held_number(&packet->own), *zero = PyLong_FromLong(0);
    PyObject *members[] = {number, rule, own, constants, zero, undecided};
    PyObject *step = own && constants && undecided ? type->tp_alloc(type, Py_ARRAY_LENGTH(members)) : NULL;
    for (size_t i = 0; step && i < Py_ARRAY_LENGTH(members); i++)
        PyTuple_SET_ITEM(step, i, Py_NewRef(members[i]));
    Py_DECREF(zero);
    if (step) // it is in no cycle, and the collector would walk millions of them
        PyObject_GC_UnTrack(step);
    return step;
}

// If the step's member has these bits, `number` becomes that very integer, so that the next comparison is quick.
static bool share(PyObject **number, struct bits bits, PyObject *step, int member) {
    PyObject *theirs = PyTuple_GET_ITEM(step, member);
    struct bits their_bits;
    if (*number != theirs && bits_of(theirs, &their_bits) && bits_equal(bits, their_bits))
        Py_XSETREF(*number, Py_NewRef(theirs));
    return *number == theirs;
}

static bool is_step_of(PyObject *step, struct borrowed *packet, PyObject *number, PyObject *rule) {
    if (!step || PyTuple_GET_ITEM(step, STEP_RULE) != rule || PyTuple_GET_ITEM(step, STEP_TABLE) != number)
        return false;
    struct scratch constants;
    return (packet->constants == PyTuple_GET_ITEM(step, STEP_CONSTANTS) ||
            share(&packet->constants, constants_beside(&constants, packet, held_bits(&packet->derived)), step,
                  STEP_CONSTANTS)) &&
           share(&packet->own.number, held_bits(&packet->own), step, STEP_OWN) &&
           share(&packet->derived.number, held_bits(&packet->derived), step, STEP_UNDECIDED);
}

// A step that is new still shares most of its integers with the one before.
static bool add_usual_step(struct borrowed *packet, PyTypeObject *type, PyObject *number, PyObject *rule) {
    PyObject **recent =
        &recent_steps[((uintptr_t)rule + (uintptr_t)number) * 0x9e3779b97f4a7c15u >> (64 - RECENT_BITS)];
    if (is_step_of(*recent, packet, number, rule))
        return !PyList_Append(packet->steps, *recent);
    struct scratch constants;
    if (!packet->constants)
        packet->constants = number_of(constants_beside(&constants, packet, held_bits(&packet->derived)));
    PyObject *step = new_step(packet, type, number, rule, packet->constants, packet->derived.number);
    Py_XSETREF(*recent, Py_XNewRef(step));
    return append_new(packet->steps, step);
}

// Derived bits that are known by now are constants to this lookup, and it rests on their sources.
static bool add_deciding_step(struct borrowed *packet, PyTypeObject *type, PyObject *number, PyObject *rule,
                              struct bits decided) {
    if (!add_sources(&packet->proofs, packet->copies, packet->spent_ttl, decided))
        return false;
    scratch_take_out(held_to_change(&packet->unread), bits_in(&packet->proofs));
    struct scratch rest, beside;
    scratch_set(&rest, held_bits(&packet->derived));
    scratch_take_out(&rest, decided);
    PyObject *constants = number_of(constants_beside(&beside, packet, bits_in(&rest))),
             *undecided = number_of(bits_in(&rest));
    bool done = append_new(packet->steps, new_step(packet, type, number, rule, constants, undecided));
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
