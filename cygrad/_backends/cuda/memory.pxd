cimport cython
from libcpp.vector cimport vector


# One device's memory. All its work is ordered, so a released block can be handed out at once.
# The GIL guards every field.
@cython.final
cdef class Allocator:
    cdef readonly size_t allocated  # Bytes in use, rounded up as the blocks are.
    cdef readonly size_t peak
    cdef readonly size_t peak_reserved
    cdef size_t spare_bytes
    cdef vector[vector[size_t]] spares  # Addresses of released blocks, by size class.
    cdef dict blocks  # CuPy's MemoryPointer for each address, spare or in use.
    cdef object cupy
    cdef int index
    cdef readonly object stream  # The GPU's own, as CuPy knows it. The pool has a part for each.

    cdef char* allocate(self, size_t nbytes) except NULL
    cdef void release(self, char* data, size_t nbytes) noexcept
    cdef size_t _fetch(self, size_t nbytes) except 0
