// Short ways to use a class that a user wrote, for what happens at every call of a custom function.
#pragma once

#include <Python.h>

// `getattr(cls, name)`, for a name that the metaclass does not have.
static inline PyObject* plain_class_attribute(PyObject* cls, PyObject* name) {
    PyObject* found = _PyType_Lookup((PyTypeObject*)cls, name);
    if (found == nullptr) return PyObject_GetAttr(cls, name);
    Py_INCREF(found);
    descrgetfunc get = Py_TYPE(found)->tp_descr_get;
    if (get == nullptr) return found;
    PyObject* bound = get(found, nullptr, cls);
    Py_DECREF(found);
    return bound;
}

// `cls()`, where the `__init__` of `base` does nothing.
static inline PyObject* instantiate(PyObject* cls, PyTypeObject* base) {
    PyTypeObject* type = (PyTypeObject*)cls;
    if (!PyType_CheckExact(cls) || type->tp_new != base->tp_new || type->tp_init != base->tp_init) {
        return PyObject_CallNoArgs(cls);
    }
    static PyObject* nothing = PyTuple_New(0);
    return type->tp_new(type, nothing, nullptr);
}

// `function(first, *rest)`.
static inline PyObject* call_with_first(PyObject* function, PyObject* first, PyObject* rest) {
    PyObject* few[8];
    size_t count = PyTuple_GET_SIZE(rest) + 1;
    PyObject** args = count <= 8 ? few : PyMem_New(PyObject*, count);
    if (args == nullptr) return PyErr_NoMemory();
    args[0] = first;
    for (size_t i = 1; i < count; i++) args[i] = PyTuple_GET_ITEM(rest, i - 1);
    PyObject* result = PyObject_Vectorcall(function, args, count, nullptr);
    if (args != few) PyMem_Free(args);
    return result;
}
