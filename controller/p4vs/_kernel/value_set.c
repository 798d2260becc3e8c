// Linear probing, at most half full.

#include "value_set.h"

enum { FEWEST_SLOTS = 4 };

static uint64_t hash_seed; // packets choose the values of learned rules

void value_sets_seed(uint64_t seed) {
    hash_seed = seed;
}

static size_t slot_bytes(const struct value_set *set) {
    return sizeof(struct member) + (set->mask.count * sizeof(digit) + 7) / 8 * 8;
}

static struct member *slot_at(const struct value_set *set, size_t place) {
    return (struct member *)(set->slots + (place & (set->slot_count - 1)) * slot_bytes(set));
}

static uint32_t hash_of(const struct value_set *set, struct bits flow) {
    uint64_t hash = hash_seed;
    for (unsigned i = 0; i < set->mask.count; i++) {
        hash = (hash ^ masked(&set->mask, i, flow)) * 0x9e3779b97f4a7c15u;
        hash ^= hash >> 32;
    }
    return (uint32_t)hash | 1u << 31;
}

static bool has_value_of(const struct value_set *set, const struct member *member, struct bits flow) {
    digit difference = 0;
    for (unsigned i = 0; i < set->mask.count; i++)
        difference |= member->value[i] ^ masked(&set->mask, i, flow);
    return !difference;
}

// The member, or the empty slot where it would go.
static struct member *probe(const struct value_set *set, struct bits flow, uint32_t hash) {
    for (size_t place = hash;; place++) {
        struct member *slot = slot_at(set, place);
        if (!slot->hash || (slot->hash == hash && has_value_of(set, slot, flow)))
            return slot;
    }
}

struct member *value_set_find(const struct value_set *set, struct bits flow) {
    struct member *slot = set->count ? probe(set, flow, hash_of(set, flow)) : NULL;
    return slot && slot->hash ? slot : NULL;
}

bool value_set_make_room(struct value_set *set) {
    if (2 * (set->count + 1) <= set->slot_count)
        return true;
    struct value_set larger = *set;
    larger.slot_count = Py_MAX(2 * set->slot_count, (size_t)FEWEST_SLOTS);
    if (!(larger.slots = PyMem_Calloc(larger.slot_count, slot_bytes(set))))
        return PyErr_NoMemory();
    for (size_t i = 0; i < set->slot_count; i++) {
        const struct member *member = slot_at(set, i);
        if (!member->hash)
            continue;
        size_t place = member->hash;
        while (slot_at(&larger, place)->hash)
            place++;
        memcpy(slot_at(&larger, place), member, slot_bytes(set));
    }
    PyMem_Free(set->slots);
    *set = larger;
    return true;
}

struct member *value_set_add(struct value_set *set, struct bits flow) {
    uint32_t hash = hash_of(set, flow);
    struct member *slot = probe(set, flow, hash);
    if (!slot->hash) {
        slot->hash = hash;
        for (unsigned i = 0; i < set->mask.count; i++)
            slot->value[i] = masked(&set->mask, i, flow);
        set->count++;
    }
    return slot;
}

// Later members of its run move up, each no further than the slot that it hashes to.
void value_set_remove(struct value_set *set, struct member *member) {
    size_t hole = ((char *)member - set->slots) / slot_bytes(set), wrap = set->slot_count - 1;
    for (size_t place = hole + 1; slot_at(set, place)->hash; place++)
        if (((place - slot_at(set, place)->hash) & wrap) >= place - hole) {
            memcpy(slot_at(set, hole), slot_at(set, place), slot_bytes(set));
            hole = place;
        }
    memset(slot_at(set, hole), 0, slot_bytes(set));
    set->count--;
}

void value_set_free(struct value_set *set) {
    for (size_t i = 0; i < set->slot_count; i++)
        Py_XDECREF(slot_at(set, i)->payload);
    PyMem_Free(set->slots);
    PyMem_Free(set->mask.words);
}
