// The actions that the kernel runs itself, in their usual cases. _translation/handlers/shortcuts.py says which.
#pragma once

#include "borrowed.h"

enum outcome { FAILED = -1, GO_ON, CHANGED_COURSE, DECLINED };

struct walk {
    PyObject *state, *frames;
    PyTypeObject *step_type;
    long max_depth, max_resubmits;
    struct borrowed borrowed;
};

// One that has DECLINED has changed nothing.
enum outcome take_shortcut(struct walk *walk, PyObject *shortcut);
