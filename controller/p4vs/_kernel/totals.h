#pragma once

#include <Python.h>

PyObject *python_totals(PyObject *module, PyObject *uses);
