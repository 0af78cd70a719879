from cpython.object cimport PyObject
from libc.stdint cimport uint64_t


# What a profiler is told. The first four methods open a span, which ends when the object that they
# return dies. Callers keep it in a local named `_span`, so that it ends as they return or raise.
cdef class Watcher:
    cdef object operator(self, object op, PyObject** args, bint in_place)
    cdef object node(self, object node, PyObject** grads)
    cdef object function(self, object node, tuple args)
    cdef object builtin(self, str name, object source)  # Work that has no entry in the table.
    cdef int stored(self, object storage) except -1
    cdef void freed(self, uint64_t serial) noexcept


cdef bint on  # For all threads. The fast paths test this themselves, and do nothing more.
cdef Watcher watcher  # Set before `on`, and never replaced.

cdef object span(str name, object source=*)
