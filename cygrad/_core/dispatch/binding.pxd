from cpython.object cimport PyObject

ctypedef object (*VectorCall)(object function, PyObject** args, size_t count, PyObject* keywords)


cdef class Function:
    cdef VectorCall entry
    cdef tuple overloads
    cdef bint in_place
    cdef bint is_operator  # A special method: unknown operands give NotImplemented.
    cdef dict __dict__
    cdef object __weakref__


cdef object apply(Function function, PyObject** args, Py_ssize_t count)
cdef object as_number(object value)
