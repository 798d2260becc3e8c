#include "walk.h"

#include "names.h"
#include "shortcuts.h"

struct run {
    PyObject *handlers, *shortcut_of;
    long actions_left;
    bool needs_parsing;
    struct walk walk;
};

static bool take_stock(struct run *run) {
    PyObject *left = PyObject_GetAttr(run->walk.state, names.actions_left);
    PyObject *needs_parsing = left ? PyObject_GetAttr(run->walk.state, names.needs_parsing) : NULL;
    run->actions_left = needs_parsing ? PyLong_AsLong(left) : -1;
    run->needs_parsing = needs_parsing != Py_False;
    Py_XDECREF(left);
    Py_XDECREF(needs_parsing);
    return !PyErr_Occurred();
}

static bool hand_over(struct run *run) {
    PyObject *left = PyLong_FromLong(run->actions_left);
    bool done = left && !PyObject_SetAttr(run->walk.state, names.actions_left, left);
    Py_XDECREF(left);
    return done && give_back(&run->walk.borrowed, run->walk.state);
}

// The action keeps it, even one that is frozen.
static PyObject *shortcut_of(const struct run *run, PyObject *action) {
    PyObject *shortcut = PyObject_GetAttr(action, names.shortcut);
    if (shortcut || !PyErr_ExceptionMatches(PyExc_AttributeError))
        return shortcut;
    PyErr_Clear();
    shortcut = PyObject_CallOneArg(run->shortcut_of, action);
    if (shortcut && PyObject_GenericSetAttr(action, names.shortcut, shortcut))
        Py_CLEAR(shortcut);
    return shortcut;
}

static enum outcome call_handler(struct run *run, PyObject *action) {
    PyObject *handler = hand_over(run) ? PyObject_GetItem(run->handlers, (PyObject *)Py_TYPE(action)) : NULL;
    PyObject *answer = handler ? PyObject_Vectorcall(handler, (PyObject *[]){run->walk.state, action}, 2, NULL) : NULL;
    int changed_course = answer ? PyObject_IsTrue(answer) : -1;
    Py_XDECREF(handler);
    Py_XDECREF(answer);
    return changed_course < 0 || !take_stock(run) ? FAILED : changed_course ? CHANGED_COURSE : GO_ON;
}

static enum outcome run_action(struct run *run, PyObject *action) {
    run->actions_left--;
    PyObject *shortcut = shortcut_of(run, action);
    enum outcome outcome = shortcut ? take_shortcut(&run->walk, shortcut) : FAILED;
    Py_XDECREF(shortcut);
    return outcome == DECLINED ? call_handler(run, action) : outcome;
}

static bool can_go_on(const struct run *run) {
    return run->actions_left > 0 && !run->needs_parsing;
}

static bool run_top_frame(struct run *run) {
    PyObject *frames = run->walk.frames, *action;
    PyObject *actions = Py_XNewRef(PyTuple_GetItem(PyList_GET_ITEM(frames, PyList_GET_SIZE(frames) - 1), 0));
    if (!actions)
        return false;
    enum outcome outcome = GO_ON;
    if (!PyIter_Check(actions)) {
        PyErr_SetString(PyExc_TypeError, "a frame starts with an iterator");
        outcome = FAILED;
    }
    while (outcome == GO_ON && can_go_on(run)) {
        if ((action = PyIter_Next(actions))) {
            outcome = run_action(run, action);
            Py_DECREF(action);
        } else {
            outcome = PyErr_Occurred() || PySequence_DelItem(frames, -1) ? FAILED : CHANGED_COURSE;
        }
    }
    Py_DECREF(actions);
    return outcome != FAILED;
}

static bool run_frames(struct run *run) {
    if (!PyList_Check(run->walk.frames) || !PyType_IsSubtype(run->walk.step_type, &PyTuple_Type))
        return PyErr_Format(PyExc_TypeError, "frames must be a list, and a step a tuple");
    bool is_well = take_stock(run);
    while (is_well && can_go_on(run) && PyList_GET_SIZE(run->walk.frames))
        is_well = run_top_frame(run);
    return is_well && hand_over(run);
}

PyObject *python_walk(PyObject *Py_UNUSED(module), PyObject *arguments) {
    struct run *run = PyMem_Malloc(sizeof *run); // too large for the stack, since walks nest across patch ports
    if (!run)
        return PyErr_NoMemory();
    struct walk *walk = &run->walk;
    borrowed_init(&walk->borrowed);
    run->handlers = walk->frames = NULL;
    bool done = PyArg_ParseTuple(arguments, "OOO!ll", &walk->state, &run->shortcut_of, &PyType_Type, &walk->step_type,
                                 &walk->max_depth, &walk->max_resubmits) &&
                (run->handlers = PyObject_GetAttr(walk->state, names.handlers)) &&
                (walk->frames = PyObject_GetAttr(walk->state, names.frames)) && run_frames(run);
    Py_XDECREF(run->handlers);
    Py_XDECREF(walk->frames);
    borrowed_free(&walk->borrowed);
    PyMem_Free(run);
    return done ? Py_NewRef(Py_None) : NULL;
}
