// The loop of run_frames. An action with no shortcut goes to its Python handler.
#pragma once

#include <Python.h>

PyObject *python_walk(PyObject *module, PyObject *arguments);
