from cpython.object cimport PyObject, PyTypeObject

ctypedef void (*Destructor)(PyObject* obj) noexcept
ctypedef PyObject* (*Allocator)(PyTypeObject* kind, Py_ssize_t count) noexcept


cdef extern from "../../_core/tensor/pools.h":
    cdef cppclass Pool:
        int count
        bint has_room()
        void put(PyObject* obj)
        object take()
        PyObject* take_raw()
        PyObject* take_as(PyTypeObject* kind)

    cdef cppclass LargePool(Pool):
        pass

    bint has_weak_references(PyObject* obj)
    Destructor replace_destructor(PyTypeObject* kind, Destructor replacement)
    void replace_allocator(PyTypeObject* kind, Allocator replacement)
    PyObject* allocate_object "PyType_GenericAlloc"(PyTypeObject* kind, Py_ssize_t count)
    PyTypeObject* Py_TYPE(PyObject* obj)
