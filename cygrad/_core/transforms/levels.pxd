from libc.stdint cimport int64_t

from cygrad._core.tensor.tensor cimport Tensor


cdef class Level:
    cdef readonly unsigned id  # Later levels have larger ones, and none has 0 or 1.
    # What was hidden when it began. A level that a formula or a `forward` opens is seen there.
    cdef unsigned hidden_from
    cdef readonly int64_t size
    cdef readonly bint alive
    cdef readonly str randomness
    cdef object holders  # The `Tangents` that have one of this level, weakly.


cdef class Tangents:
    cdef dict by_level
    cdef unsigned long long version  # For a view, the version at which they were right.
    cdef object __weakref__


cpdef tuple levels_in(object values)
cpdef Tensor lower(Tensor tensor, tuple levels, bint expand=*, int ndim=*)
cpdef Tensor lift(Tensor physical, tuple levels)
cdef Tensor snapshot(Tensor tensor)
cpdef Tensor allocate_batch(Tensor element, tuple levels)
