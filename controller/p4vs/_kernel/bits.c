#include "bits.h"

#if PY_VERSION_HEX >= 0x030C0000
static digit *digits_of(PyLongObject *number) {
    return number->long_value.ob_digit;
}

static Py_ssize_t signed_count(const PyLongObject *number) {
    uintptr_t tag = number->long_value.lv_tag;
    return (1 - (Py_ssize_t)(tag & _PyLong_SIGN_MASK)) * (Py_ssize_t)(tag >> _PyLong_NON_SIZE_BITS);
}
#else
static digit *digits_of(PyLongObject *number) {
    return number->ob_digit;
}

static Py_ssize_t signed_count(const PyLongObject *number) {
    return Py_SIZE(number);
}
#endif

bool bits_of(PyObject *number, struct bits *bits) {
    Py_ssize_t count = PyLong_Check(number) ? signed_count((PyLongObject *)number) : -1;
    if (count < 0 || count > MOST_DIGITS) {
        PyErr_SetString(PyExc_ValueError, "a flow or a mask must be an integer that is neither negative nor too long");
        return false;
    }
    *bits = (struct bits){digits_of((PyLongObject *)number), count};
    return true;
}

PyObject *number_of(struct bits bits) {
    while (bits.count && !bits.digits[bits.count - 1])
        bits.count--;
    if (bits.count <= 1)
        return PyLong_FromLong(digit_at(bits, 0));
    PyLongObject *number = _PyLong_New(bits.count);
    if (number)
        memcpy(digits_of(number), bits.digits, bits.count * sizeof(digit));
    return (PyObject *)number;
}

bool mask_init(struct mask *mask, PyObject *number) {
    struct bits bits;
    if (!bits_of(number, &bits))
        return false;
    unsigned count = 0;
    for (Py_ssize_t i = 0; i < bits.count; i++)
        count += bits.digits[i] != 0;
    if (!(mask->words = PyMem_New(struct mask_word, count)))
        return PyErr_NoMemory();
    for (Py_ssize_t i = bits.count; i-- > 0;)
        if (bits.digits[i])
            mask->words[mask->count++] = (struct mask_word){i, bits.digits[i]};
    return true;
}
