from cpython.object cimport PyObject

cdef enum:
    LEAST_QUEUED = 1 << 18  # Pointwise work on more bytes than this waits, and is not followed.

cdef bint is_queued(PyObject* storage) noexcept
