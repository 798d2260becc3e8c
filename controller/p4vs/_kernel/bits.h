// Flows and masks. They stay in the digits of Python's own integers, so nothing is converted on the way in or out.
#pragma once

#include <Python.h>
#include <stdbool.h>

enum { MOST_DIGITS = 4096 }; // nearly twice a flow with every Geneve option

// An integer that is not negative, lowest digit first. It may end in zeros.
struct bits {
    const digit *digits;
    Py_ssize_t count;
};

// One that can change.
struct scratch {
    Py_ssize_t count;
    digit digits[MOST_DIGITS];
};

// The digits of a mask that are not zero, highest first.
struct mask {
    unsigned count;
    struct mask_word {
        unsigned index;
        digit bits;
    } * words;
};

// These fail with a Python exception set. `bits_of` borrows the digits.
bool bits_of(PyObject *number, struct bits *bits);
PyObject *number_of(struct bits bits);
bool mask_init(struct mask *mask, PyObject *number);

static inline digit digit_at(struct bits bits, Py_ssize_t index) {
    return index < bits.count ? bits.digits[index] : 0;
}

// A digit's worth from any place, with zeros beyond either end.
static inline digit digit_from(struct bits bits, Py_ssize_t place) {
    if (place <= -PyLong_SHIFT)
        return 0;
    Py_ssize_t above = (place + PyLong_SHIFT) / PyLong_SHIFT;
    twodigits pair = (twodigits)digit_at(bits, above) << PyLong_SHIFT | (above ? digit_at(bits, above - 1) : 0);
    return pair >> (place + PyLong_SHIFT) % PyLong_SHIFT & PyLong_MASK;
}

static inline struct bits bits_in(const struct scratch *scratch) {
    return (struct bits){scratch->digits, scratch->count};
}

static inline void scratch_set(struct scratch *scratch, struct bits bits) {
    scratch->count = bits.count;
    memcpy(scratch->digits, bits.digits, bits.count * sizeof(digit));
}

static inline void scratch_lengthen(struct scratch *scratch, Py_ssize_t count) {
    while (scratch->count < count)
        scratch->digits[scratch->count++] = 0;
}

static inline void scratch_or(struct scratch *restrict scratch, struct bits bits) {
    scratch_lengthen(scratch, bits.count);
    for (Py_ssize_t i = 0; i < bits.count; i++)
        scratch->digits[i] |= bits.digits[i];
}

static inline void scratch_and(struct scratch *restrict scratch, struct bits bits) {
    scratch->count = Py_MIN(scratch->count, bits.count);
    for (Py_ssize_t i = 0; i < scratch->count; i++)
        scratch->digits[i] &= bits.digits[i];
}

static inline void scratch_take_out(struct scratch *restrict scratch, struct bits bits) {
    for (Py_ssize_t i = 0; i < Py_MIN(scratch->count, bits.count); i++)
        scratch->digits[i] &= ~bits.digits[i];
}

static inline bool bits_overlap(struct bits one, struct bits other) {
    digit common = 0;
    for (Py_ssize_t i = 0; i < Py_MIN(one.count, other.count); i++)
        common |= one.digits[i] & other.digits[i];
    return common;
}

static inline bool bits_any(struct bits bits) {
    return bits_overlap(bits, bits);
}

static inline bool bits_equal(struct bits one, struct bits other) {
    struct bits longer = one.count > other.count ? one : other;
    Py_ssize_t common = Py_MIN(one.count, other.count);
    struct bits rest = {longer.digits + common, longer.count - common};
    return !memcmp(one.digits, other.digits, common * sizeof(digit)) && !bits_any(rest);
}

static inline bool mask_overlaps(const struct mask *mask, struct bits bits) {
    digit common = 0;
    for (unsigned i = 0; i < mask->count; i++)
        common |= mask->words[i].bits & digit_at(bits, mask->words[i].index);
    return common;
}

static inline void scratch_clear(struct scratch *scratch, const struct mask *mask) {
    for (unsigned i = 0; i < mask->count; i++)
        if (mask->words[i].index < scratch->count)
            scratch->digits[mask->words[i].index] &= ~mask->words[i].bits;
}

// What a flow has in one word of a mask.
static inline digit masked(const struct mask *mask, unsigned word, struct bits flow) {
    return mask->words[word].bits & digit_at(flow, mask->words[word].index);
}
