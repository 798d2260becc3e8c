#include "derived.h"

struct copy {
    struct bits bits;
    Py_ssize_t distance;
};

static bool read_copy(PyObject *copies, Py_ssize_t index, struct copy *copy) {
    PyObject *pair = PyTuple_GET_ITEM(copies, index), *distance = PyTuple_GetItem(pair, 1);
    if (!distance || !bits_of(PyTuple_GET_ITEM(pair, 0), &copy->bits))
        return false;
    copy->distance = PyLong_AsSsize_t(distance);
    return copy->distance != -1 || !PyErr_Occurred();
}

static void add_digit(struct scratch *to, Py_ssize_t index, digit bits) {
    if (bits && index >= 0 && index < MOST_DIGITS) {
        scratch_lengthen(to, index + 1);
        to->digits[index] |= bits;
    }
}

static void add_digit_at(struct scratch *to, Py_ssize_t place, digit bits) {
    Py_ssize_t above = (place + PyLong_SHIFT) / PyLong_SHIFT;
    twodigits pair = place <= -PyLong_SHIFT ? 0 : (twodigits)bits << (place + PyLong_SHIFT) % PyLong_SHIFT;
    add_digit(to, above - 1, pair & PyLong_MASK);
    add_digit(to, above, pair >> PyLong_SHIFT);
}

bool add_undecided(struct scratch *to, PyObject *copies, struct bits ttl, struct bits unread, struct bits among) {
    for (Py_ssize_t i = bits_overlap(ttl, unread) ? ttl.count : 0; i-- > 0;)
        add_digit(to, i, ttl.digits[i] & digit_at(among, i));
    struct copy copy;
    for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(copies); index++) {
        if (!read_copy(copies, index, &copy))
            return false;
        for (Py_ssize_t i = 0; i < Py_MIN(copy.bits.count, among.count); i++)
            if (copy.bits.digits[i] & among.digits[i])
                add_digit(to, i,
                          copy.bits.digits[i] & among.digits[i] & digit_from(unread, i * PyLong_SHIFT + copy.distance));
    }
    return true;
}

bool add_sources(struct scratch *to, PyObject *copies, struct bits ttl, struct bits derived) {
    if (bits_overlap(ttl, derived))
        scratch_or(to, ttl);
    struct copy copy;
    for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(copies); index++) {
        if (!read_copy(copies, index, &copy))
            return false;
        for (Py_ssize_t i = 0; i < Py_MIN(copy.bits.count, derived.count); i++)
            if (copy.bits.digits[i] & derived.digits[i])
                add_digit_at(to, i * PyLong_SHIFT + copy.distance, copy.bits.digits[i] & derived.digits[i]);
    }
    return true;
}
