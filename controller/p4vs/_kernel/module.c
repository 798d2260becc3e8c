// interface.py has the types of what this offers.

#include "enter.h"
#include "lookup.h"
#include "names.h"
#include "totals.h"
#include "twin.h"
#include "walk.h"

#include <sys/random.h>

#define FAST(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL

struct names names;

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "p4vs_kernel",
    .m_size = -1,
    .m_methods = (PyMethodDef[]){{"look_up", FAST(python_look_up), NULL},
                                 {"walk", python_walk, METH_VARARGS, NULL},
                                 {"forget_steps", python_forget_steps, METH_NOARGS, NULL},
                                 {"totals", python_totals, METH_O, NULL},
                                 {0}},
};

PyMODINIT_FUNC PyInit_p4vs_kernel(void) {
#define INTERN(name) &&(names.name = PyUnicode_InternFromString(#name))
    if (!(true FOR_EACH_NAME(INTERN)))
        return NULL;
    uint64_t seed;
    if (getentropy(&seed, sizeof seed))
        return PyErr_SetFromErrno(PyExc_OSError);
    value_sets_seed(seed);
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &twin_type))
        Py_CLEAR(module);
    return module;
}
