from cpython.object cimport PyObject
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from cygrad._core.tensor.tensor cimport Tensor


cdef class Slots:
    cdef vector[PyObject*] items  # Null where one has died.
    cdef list to_drop  # The backward pass's list of regions that it has read from, or None.
    cdef bint listed


cdef class Slot:
    cdef Slots slots
    cdef Tensor tensor
    cdef object shape, device
    cdef int dtype
    cdef bint was_read
    cdef uint64_t serial
    cdef readonly object region
    cdef readonly str origin, second_origin
    cdef readonly size_t position
    cdef readonly tuple levels
    cdef readonly uint64_t version, expected  # In the first run, and when it is read.


cdef class OrderedPack:
    cdef object region, surroundings
    cdef Slots slots
    cdef unsigned hidden_from
    cdef bint debug

    cdef object pack(self, Tensor tensor)


cpdef object unpack(object packed)
