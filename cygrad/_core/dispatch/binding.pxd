from cpython.object cimport PyObject

from cygrad._core.dispatch cimport following

ctypedef object (*VectorCall)(object function, PyObject** args, size_t count, PyObject* keywords)


cdef class Function:
    cdef VectorCall entry
    cdef tuple overloads
    cdef bint in_place
    cdef bint is_operator  # A special method: unknown operands give NotImplemented.
    cdef unsigned free  # See `following`.
    cdef dict __dict__
    cdef object __weakref__


cdef object apply(Function function, PyObject** args, Py_ssize_t count)
cdef bint fits_first(Function function, PyObject** args, Py_ssize_t count) noexcept
cdef object as_number(object value)


cdef inline object follow_or_apply(Function function, PyObject** args, Py_ssize_t count):
    if following.reasons:
        result = following.follow(<PyObject*>function, args, count, NULL, function.free)
        if result is not following.UNFOLLOWED:
            return result
    return apply(function, args, count)
