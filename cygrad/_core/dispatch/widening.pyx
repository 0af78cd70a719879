"""Entries that compute floats of 16 bits in float32 from start to end, and round once."""

cimport cython

from cygrad._backends.interface cimport BFLOAT16, FLOAT16, FLOAT32
from cygrad._core.tensor.dtypes cimport dtype_of
from cygrad._core.tensor.tensor cimport Tensor

from cygrad._core.registry import ops


cdef int dtypes_in(object value) except -1:
    """A bit for each dtype among the tensors that an argument holds."""
    if isinstance(value, Tensor):
        return 1 << (<Tensor>value).array.dtype
    cdef int found = 0
    if type(value) is tuple:
        for each in <tuple>value:
            if isinstance(each, Tensor):
                found |= 1 << (<Tensor>each).array.dtype
    return found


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
    """A kernel or a composite that gets float32 copies if its floats share a dtype of 16 bits.

    Mixed dtypes reach it unchanged, to be promoted or refused.
    """

    cdef readonly object function

    def __cinit__(self, function):
        self.function = function

    def __call__(self, *args):
        cdef int found = 0
        for each in args:
            found |= dtypes_in(each)
            if found >> FLOAT32:
                break
        found &= -(1 << FLOAT16)
        if found != 1 << FLOAT16 and found != 1 << BFLOAT16:
            return self.function(*args)
        cdef int narrow = FLOAT16 if found == 1 << FLOAT16 else BFLOAT16
        results = self.function(*[all_converted(each, narrow, FLOAT32) for each in args])
        return all_converted(results, FLOAT32, narrow)
