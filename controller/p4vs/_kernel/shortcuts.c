#include "shortcuts.h"

#include "enter.h"
#include "names.h"

// The members of Write, of Move, of Jump, and of a frame.
enum { WRITE_START, WRITE_VALUE, WRITE_BITS, WRITE_MEMBERS };
enum { MOVE_DISTANCE = WRITE_MEMBERS, MOVE_MEMBERS }; // with its source in place of a value
enum { MOST_MOVED_DIGITS = 128 / PyLong_SHIFT + 2 };
enum { JUMP_TABLE, JUMP_ON_MISS, JUMP_MEMBERS };
enum { FRAME_ACTIONS, FRAME_TABLE, FRAME_RULE, FRAME_DEPTH, FRAME_MEMBERS };

static bool overlaps_from(struct bits whole, Py_ssize_t start, struct bits part) {
    return start < whole.count && bits_overlap((struct bits){whole.digits + start, whole.count - start}, part);
}

static digit *digits_to_change(struct held *held, Py_ssize_t start, struct bits part) {
    scratch_lengthen(held_to_change(held), start + part.count);
    return held->scratch.digits + start;
}

// As Packet.write.
static enum outcome write_bits(struct borrowed *packet, Py_ssize_t start, struct bits value, struct bits bits) {
    if (overlaps_from(held_bits(&packet->derived), start, bits))
        return DECLINED;
    digit *flow = digits_to_change(&packet->flow, start, bits),
          *written = digits_to_change(&packet->written, start, bits);
    digit *own =
        overlaps_from(held_bits(&packet->own), start, bits) ? digits_to_change(&packet->own, start, bits) : NULL;
    for (Py_ssize_t i = 0; i < bits.count; i++) {
        flow[i] = (flow[i] & ~bits.digits[i]) | digit_at(value, i);
        written[i] |= bits.digits[i];
        if (own)
            own[i] &= ~bits.digits[i];
    }
    Py_CLEAR(packet->constants);
    return GO_ON;
}

static enum outcome move_bits(struct borrowed *packet, Py_ssize_t start, struct bits source, struct bits bits,
                              PyObject *move) {
    int distance;
    if (!PyArg_Parse(PyTuple_GET_ITEM(move, MOVE_DISTANCE), "i", &distance))
        return FAILED;
    if (bits.count > MOST_MOVED_DIGITS || bits_overlap(source, held_bits(&packet->own)) ||
        bits_overlap(source, held_bits(&packet->derived)))
        return DECLINED;
    digit value[MOST_MOVED_DIGITS];
    for (Py_ssize_t i = 0; i < bits.count; i++)
        value[i] = digit_from(held_bits(&packet->flow), (start + i) * PyLong_SHIFT + distance) & bits.digits[i];
    return write_bits(packet, start, (struct bits){value, bits.count}, bits);
}

static enum outcome write_or_move(struct borrowed *packet, PyObject *shortcut) {
    Py_ssize_t start = PyLong_AsSsize_t(PyTuple_GET_ITEM(shortcut, WRITE_START));
    struct bits value, bits;
    if (!bits_of(PyTuple_GET_ITEM(shortcut, WRITE_VALUE), &value) ||
        !bits_of(PyTuple_GET_ITEM(shortcut, WRITE_BITS), &bits))
        return FAILED;
    if (start < 0 || start > MOST_DIGITS - bits.count)
        return PyErr_Occurred() ? FAILED : DECLINED;
    if (PyTuple_GET_SIZE(shortcut) == MOVE_MEMBERS)
        return move_bits(packet, start, value, bits, shortcut);
    return write_bits(packet, start, value, bits);
}

static PyObject *new_frame(PyObject *table, PyObject *rule, long depth) {
    PyObject *actions = PyObject_GetAttr(rule, names.actions), *left = actions ? PyObject_GetIter(actions) : NULL;
    PyObject *number = PyLong_FromLong(depth),
             *frame = left && number ? PyTuple_Pack(4, left, table, rule, number) : NULL;
    Py_XDECREF(actions);
    Py_XDECREF(left);
    Py_XDECREF(number);
    return frame;
}

// -1 if there is no room for another lookup, or on failure.
static long depth_in(struct walk *walk, PyObject *table) {
    Py_ssize_t height = PyList_GET_SIZE(walk->frames);
    PyObject *frame = height ? PyList_GET_ITEM(walk->frames, height - 1) : Py_None;
    if (!PyTuple_Check(frame) || PyTuple_GET_SIZE(frame) != FRAME_MEMBERS)
        return -1;
    long depth = PyLong_AsLong(PyTuple_GET_ITEM(frame, FRAME_DEPTH));
    if (depth < 0 || depth >= walk->max_depth || PyList_GET_SIZE(walk->borrowed.steps) > walk->max_resubmits)
        return -1;
    int goes_back = PyObject_RichCompareBool(table, PyTuple_GET_ITEM(frame, FRAME_TABLE), Py_LE);
    return goes_back < 0 ? -1 : depth + goes_back;
}

static bool tell_of_miss(struct walk *walk, PyObject *on_miss) {
    if (on_miss == Py_None)
        return true;
    PyObject *answer = give_back(&walk->borrowed, walk->state) ? PyObject_CallOneArg(on_miss, walk->state) : NULL;
    Py_XDECREF(answer);
    return answer;
}

// As Traversal.resubmit.
static enum outcome jump_to_table(struct walk *walk, PyObject *jump) {
    struct borrowed *packet = &walk->borrowed;
    PyObject *number = PyTuple_GET_ITEM(jump, JUMP_TABLE);
    long depth = depth_in(walk, number);
    if (depth < 0 || !PyDict_Check(packet->tables))
        return PyErr_Occurred() ? FAILED : DECLINED;
    PyObject *table = PyDict_GetItemWithError(packet->tables, number);
    PyObject *rule = !table && PyErr_Occurred() ? NULL : enter(packet, number, table, walk->step_type);
    bool done = rule;
    if (done && rule == Py_None)
        done = tell_of_miss(walk, PyTuple_GET_ITEM(jump, JUMP_ON_MISS));
    else if (done)
        done = append_new(walk->frames, new_frame(number, rule, depth));
    Py_XDECREF(rule);
    return done ? CHANGED_COURSE : FAILED;
}

enum outcome take_shortcut(struct walk *walk, PyObject *shortcut) {
    Py_ssize_t members = PyTuple_Check(shortcut) ? PyTuple_GET_SIZE(shortcut) : 0;
    if (members != WRITE_MEMBERS && members != MOVE_MEMBERS && members != JUMP_MEMBERS)
        return DECLINED;
    if (!borrow(&walk->borrowed, walk->state))
        return FAILED;
    return members == JUMP_MEMBERS ? jump_to_table(walk, shortcut) : write_or_move(&walk->borrowed, shortcut);
}
