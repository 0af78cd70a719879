cimport cython

from cygrad._backends.cuda.context cimport Context


# The kernels of one GPU's chains. An address is that of a `Chain`.
@cython.final
cdef class Chains:
    cdef Context context
    cdef object kernels  # By key, and the least recently used first: a module, its function, bytes.
    cdef readonly size_t nbytes
    cdef public size_t most_bytes
    cdef dict sightings  # For the hash of each small chain seen so far, whether it is paid for.
    cdef long credit

    # Whether one launch is to do it. The addresses of its arrays need not be known yet.
    cdef bint takes(self, const void* address) except -1
    cdef int run(self, const void* address) except -1
    cdef void* _function(self, bytes key) except NULL
    cdef int _make_room(self) except -1
