from cpython.object cimport PyObject
from libc.stdint cimport int64_t

cdef enum:
    LEAST_QUEUED = 1 << 18  # Pointwise work on more bytes than this waits, and is not followed.

cdef bint is_queued(PyObject* storage) noexcept

cdef int64_t launch_count  # Of those that have waited, and then run.
