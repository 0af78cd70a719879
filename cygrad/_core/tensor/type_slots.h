// Changes to extension types that Cython has no syntax for.
#pragma once

#include <Python.h>

typedef PyObject* (*Constructor)(PyTypeObject* cls, PyObject* args, PyObject* kwargs);

static inline Constructor replace_constructor(PyObject* cls, Constructor constructor) {
    PyTypeObject* type = (PyTypeObject*)cls;
    Constructor before = type->tp_new;
    type->tp_new = constructor;
    type->tp_vectorcall = nullptr;
    return before;
}

static inline void set_dict_offset(PyObject* cls, Py_ssize_t offset) {
    ((PyTypeObject*)cls)->tp_dictoffset = offset;
    PyType_Modified((PyTypeObject*)cls);
}

// Goes through `setattr`, because that also fills the slot of a special method.
static inline int set_type_attribute(PyObject* cls, PyObject* name, PyObject* value) {
    PyTypeObject* type = (PyTypeObject*)cls;
    if (PyUnicode_CompareWithASCIIString(name, "__dict__") == 0) {
        PyType_Modified(type);
        return PyDict_SetItem(type->tp_dict, name, value);
    }
    unsigned long immutable = type->tp_flags & Py_TPFLAGS_IMMUTABLETYPE;
    type->tp_flags &= ~Py_TPFLAGS_IMMUTABLETYPE;
    int status = PyObject_SetAttr(cls, name, value);
    type->tp_flags |= immutable;
    return status;
}

// Instances keep a `vectorcallfunc` at `offset`. A method is called with its object as the first
// argument, without being bound first.
static inline void enable_vectorcall(PyObject* cls, Py_ssize_t offset, bool is_method) {
    PyTypeObject* type = (PyTypeObject*)cls;
    type->tp_vectorcall_offset = offset;
    type->tp_call = PyVectorcall_Call;
    type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL | (is_method ? Py_TPFLAGS_METHOD_DESCRIPTOR : 0);
    PyType_Modified(type);
}
