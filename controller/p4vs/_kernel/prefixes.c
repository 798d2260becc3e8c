#include "prefixes.h"

enum { MOST_TO_INSERT = 32 }; // one by one

static size_t value_bytes(const struct prefixes *set) {
    return set->mask.count * sizeof(digit);
}

static digit *value_at(const struct prefixes *set, size_t place) {
    return set->values + place * set->mask.count;
}

static void take_value(const struct prefixes *set, struct bits flow, digit value[]) {
    for (unsigned i = 0; i < set->mask.count; i++)
        value[i] = masked(&set->mask, i, flow);
}

static int compare(const void *one, const void *other, void *set) {
    const digit *left = one, *right = other;
    for (unsigned i = 0; i < ((const struct prefixes *)set)->mask.count; i++)
        if (left[i] != right[i])
            return left[i] < right[i] ? -1 : 1;
    return 0;
}

static size_t first_not_below(struct prefixes *set, const digit value[]) {
    size_t low = 0, high = set->sorted;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(value_at(set, middle), value, set) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void sort(struct prefixes *set) {
    if (set->count - set->sorted > MOST_TO_INSERT + set->sorted / 1024) {
        qsort_r(set->values, set->count, value_bytes(set), compare, set);
        set->sorted = set->count;
    }
    for (; set->sorted < set->count; set->sorted++) {
        digit value[MOST_FIELD_WORDS];
        memcpy(value, value_at(set, set->sorted), value_bytes(set));
        size_t place = first_not_below(set, value);
        memmove(value_at(set, place + 1), value_at(set, place), (set->sorted - place) * value_bytes(set));
        memcpy(value_at(set, place), value, value_bytes(set));
    }
}

bool prefixes_make_room(struct prefixes *set) {
    if (set->count < set->capacity)
        return true;
    size_t capacity = 2 * set->capacity + 1;
    digit *values = PyMem_Realloc(set->values, capacity * value_bytes(set));
    if (!values)
        return PyErr_NoMemory();
    set->values = values;
    set->capacity = capacity;
    return true;
}

void prefixes_add(struct prefixes *set, struct bits flow) {
    take_value(set, flow, value_at(set, set->count++));
}

void prefixes_remove(struct prefixes *set, struct bits flow) {
    digit value[MOST_FIELD_WORDS];
    take_value(set, flow, value);
    sort(set);
    size_t place = first_not_below(set, value);
    set->sorted = --set->count;
    memmove(value_at(set, place), value_at(set, place + 1), (set->count - place) * value_bytes(set));
}

// Makes `prefix` long enough to tell the two apart. False if they are equal.
static bool lengthen(const struct prefixes *set, const digit one[], const digit other[], struct mask *prefix) {
    for (unsigned i = 0; i < set->mask.count; i++) {
        if (i == prefix->count)
            prefix->words[prefix->count++] = (struct mask_word){set->mask.words[i].index, 0};
        unsigned differing = one[i] ^ other[i], unneeded = differing ? 31 - __builtin_clz(differing) : 0;
        prefix->words[i].bits |= set->mask.words[i].bits >> unneeded << unneeded;
        if (differing)
            return true;
    }
    return false;
}

void prefixes_tell_apart(struct prefixes *set, struct bits flow, struct mask *prefix) {
    digit value[MOST_FIELD_WORDS];
    take_value(set, flow, value);
    sort(set);
    size_t place = first_not_below(set, value);
    prefix->count = 0;
    if (place < set->count && !lengthen(set, value, value_at(set, place), prefix))
        prefix->count = 0;
    else if (place)
        lengthen(set, value, value_at(set, place - 1), prefix);
}

void prefixes_free(struct prefixes *set) {
    PyMem_Free(set->values);
    PyMem_Free(set->mask.words);
}
