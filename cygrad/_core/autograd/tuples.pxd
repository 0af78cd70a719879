# Making and reading small tuples, with no list or second tuple on the way.

from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE, PyTuple_SET_ITEM

from cygrad._core.tensor.tensor cimport Tensor


cdef inline void set_item(tuple items, Py_ssize_t position, object value) noexcept:
    """Fill an empty place of a tuple from `PyTuple_New`."""
    Py_INCREF(value)
    PyTuple_SET_ITEM(items, position, value)


cdef inline bint has_size(Tensor tensor, object size) except -1:
    cdef int i
    if PyTuple_GET_SIZE(size) != tensor.array.ndim:
        return False
    for i in range(tensor.array.ndim):
        if <Py_ssize_t><object>PyTuple_GET_ITEM(size, i) != tensor.array.shape[i]:
            return False
    return True
