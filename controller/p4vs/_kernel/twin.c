#include "twin.h"

#include <structmember.h>

static bool masks_overlap(const struct mask *one, const struct mask *other) {
    for (unsigned i = 0; i < one->count; i++)
        for (unsigned j = 0; j < other->count; j++)
            if (one->words[i].index == other->words[j].index && one->words[i].bits & other->words[j].bits)
                return true;
    return false;
}

void twin_rule_out(struct twin *twin, struct bits flow, struct scratch *unread) {
    if (!mask_overlaps(&twin->best.mask, bits_in(unread)))
        return;
    unsigned passed = 0;
    while (passed < twin->stage_count && value_set_find(&twin->stages[passed], flow))
        passed++;
    const struct mask *proof = passed < twin->stage_count ? &twin->stages[passed].mask : &twin->best.mask;
    if (!mask_overlaps(proof, bits_in(unread)))
        return;
    struct mask_word words[2][MOST_FIELD_WORDS];
    struct mask shorter = {0, words[0]}, prefix = {0, words[1]};
    for (unsigned i = 0; i < twin->field_count; i++) {
        prefixes_tell_apart(&twin->fields[i], flow, &prefix);
        if (prefix.count && !mask_overlaps(&prefix, bits_in(unread)))
            return;
        if (!shorter.count && masks_overlap(&prefix, proof))
            memcpy(shorter.words, prefix.words, (shorter.count = prefix.count) * sizeof *prefix.words);
    }
    scratch_clear(unread, shorter.count ? &shorter : proof);
    if (shorter.count && passed)
        scratch_clear(unread, &twin->stages[passed - 1].mask);
}

static bool set_masks(struct twin *twin, PyObject *mask, PyObject *stages, PyObject *fields) {
    twin->stages = PyMem_Calloc(PyTuple_GET_SIZE(stages), sizeof *twin->stages);
    twin->fields = PyMem_Calloc(PyTuple_GET_SIZE(fields), sizeof *twin->fields);
    if (!twin->stages || !twin->fields)
        return PyErr_NoMemory();
    twin->stage_count = PyTuple_GET_SIZE(stages);
    twin->field_count = PyTuple_GET_SIZE(fields);
    for (unsigned i = 0; i < twin->stage_count; i++)
        if (!mask_init(&twin->stages[i].mask, PyTuple_GET_ITEM(stages, i)))
            return false;
    for (unsigned i = 0; i < twin->field_count; i++) {
        if (!mask_init(&twin->fields[i].mask, PyTuple_GET_ITEM(fields, i)))
            return false;
        if (twin->fields[i].mask.count > MOST_FIELD_WORDS)
            return PyErr_Format(PyExc_ValueError, "prefixes are tracked in fields of up to 128 bits");
    }
    return mask_init(&twin->best.mask, mask);
}

static PyObject *twin_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *mask, *stages, *fields;
    if (!PyArg_ParseTuple(arguments, "OO!O!", &mask, &PyTuple_Type, &stages, &PyTuple_Type, &fields))
        return NULL;
    PyObject *self = type->tp_alloc(type, 0);
    if (self && !set_masks((struct twin *)self, mask, stages, fields))
        Py_CLEAR(self);
    return self;
}

static void twin_free(PyObject *self) {
    struct twin *twin = (struct twin *)self;
    value_set_free(&twin->best);
    for (unsigned i = 0; i < twin->stage_count; i++)
        value_set_free(&twin->stages[i]);
    for (unsigned i = 0; i < twin->field_count; i++)
        prefixes_free(&twin->fields[i]);
    PyMem_Free(twin->stages);
    PyMem_Free(twin->fields);
    Py_TYPE(self)->tp_free(self);
}

// Adds it everywhere or nowhere.
static struct member *add_value(struct twin *twin, struct bits value) {
    bool has_room = value_set_make_room(&twin->best);
    for (unsigned i = 0; has_room && i < twin->stage_count; i++)
        has_room = value_set_make_room(&twin->stages[i]);
    for (unsigned i = 0; has_room && i < twin->field_count; i++)
        has_room = prefixes_make_room(&twin->fields[i]);
    if (!has_room)
        return NULL;
    for (unsigned i = 0; i < twin->stage_count; i++)
        value_set_add(&twin->stages[i], value)->number++;
    for (unsigned i = 0; i < twin->field_count; i++)
        prefixes_add(&twin->fields[i], value);
    return value_set_add(&twin->best, value);
}

static PyObject *twin_put(PyObject *self, PyObject *arguments) {
    struct twin *twin = (struct twin *)self;
    PyObject *number, *payload;
    struct bits value;
    int priority;
    if (!PyArg_ParseTuple(arguments, "OOi", &number, &payload, &priority) || !bits_of(number, &value))
        return NULL;
    struct member *member = value_set_find(&twin->best, value);
    if (!member && !(member = add_value(twin, value)))
        return NULL;
    member->number = priority;
    Py_XSETREF(member->payload, Py_NewRef(payload));
    Py_RETURN_NONE;
}

static PyObject *twin_remove(PyObject *self, PyObject *number) {
    struct twin *twin = (struct twin *)self;
    struct bits value;
    if (!bits_of(number, &value))
        return NULL;
    struct member *member = value_set_find(&twin->best, value);
    if (!member)
        return PyErr_Format(PyExc_KeyError, "the twin has no such value");
    PyObject *payload = member->payload;
    value_set_remove(&twin->best, member);
    for (unsigned i = 0; i < twin->stage_count; i++) {
        struct member *counted = value_set_find(&twin->stages[i], value);
        if (counted && !--counted->number)
            value_set_remove(&twin->stages[i], counted);
    }
    for (unsigned i = 0; i < twin->field_count; i++)
        prefixes_remove(&twin->fields[i], value);
    Py_DECREF(payload);
    Py_RETURN_NONE;
}

PyTypeObject twin_type = {
    .ob_base = PyVarObject_HEAD_INIT(NULL, 0).tp_name = "Twin",
    .tp_basicsize = sizeof(struct twin),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = twin_new,
    .tp_dealloc = twin_free,
    .tp_methods = (PyMethodDef[]){{"put", twin_put, METH_VARARGS, NULL}, {"remove", twin_remove, METH_O, NULL}, {0}},
    .tp_members = (PyMemberDef[]){{"max_priority", T_INT, offsetof(struct twin, max_priority), 0, NULL},
                                  {"ceiling", T_INT, offsetof(struct twin, ceiling), 0, NULL},
                                  {"count", T_PYSSIZET, offsetof(struct twin, best.count), READONLY, NULL},
                                  {0}},
};
