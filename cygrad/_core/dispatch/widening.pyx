"""Entries that compute float16 in float32 from start to end, and round once."""

cimport cython

from cygrad._backends.interface cimport FLOAT16, FLOAT32
from cygrad._core.tensor.dtypes cimport dtype_of
from cygrad._core.tensor.tensor cimport Tensor

from cygrad._core.registry import ops


cdef int widest_dtype(object value) except -1:
    """Among the tensors that an argument holds."""
    if isinstance(value, Tensor):
        return (<Tensor>value).array.dtype
    cdef int widest = 0
    if type(value) is tuple:
        for each in <tuple>value:
            if isinstance(each, Tensor):
                widest = max(widest, (<Tensor>each).array.dtype)
    return widest


cdef object converted(object value, int source, int target):
    if isinstance(value, Tensor) and (<Tensor>value).array.dtype == source:
        return ops._to_copy(value, dtype_of(target))
    return value


cdef object all_converted(object value, int source, int target):
    if isinstance(value, tuple):
        return tuple([converted(each, source, target) for each in value])
    return converted(value, source, target)


@cython.final
cdef class Widened:
    """A kernel or a composite that gets float32 copies when its floating tensors are all float16.

    Mixed dtypes reach it unchanged, to be promoted or refused.
    """

    cdef readonly object function

    def __cinit__(self, function):
        self.function = function

    def __call__(self, *args):
        cdef int widest = 0
        for each in args:
            widest = max(widest, widest_dtype(each))
            if widest > FLOAT16:
                break
        if widest != FLOAT16:
            return self.function(*args)
        results = self.function(*[all_converted(each, FLOAT16, FLOAT32) for each in args])
        return all_converted(results, FLOAT32, FLOAT16)
