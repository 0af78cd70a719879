cimport cython
from libc.stdint cimport int64_t
from libcpp.deque cimport deque
from libcpp.vector cimport vector

from cygrad._backends.interface cimport Array, Launch, Word
from cygrad._core.tensor.devices cimport device as Device


# Launches of one primitive, which a GPU gets at once, so that they can share its kernels.
# It keeps copies of their headers and words, and pins their memory.
@cython.final
cdef class Bundle:
    cdef Device device
    cdef vector[Launch] launches
    cdef deque[Array] arrays
    cdef deque[vector[int64_t]] geometries
    cdef deque[vector[Word]] words
    cdef list storages

    # False if the device has no kernel for it. One for another device first runs the earlier ones.
    cdef bint add(self, const Launch* work, Device device) except -1
    # Has the effect of launching each in turn, and leaves the bundle empty.
    cdef int run(self) except -1
