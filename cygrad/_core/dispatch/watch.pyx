"""The switch through which a profiler sees operators, nodes and memory."""


cdef class Watcher:
    cdef object operator(self, object op, PyObject** args, bint in_place):
        raise NotImplementedError

    cdef object node(self, object node, PyObject** grads):
        raise NotImplementedError

    cdef object function(self, object node, tuple args):
        raise NotImplementedError

    cdef object builtin(self, str name, object source):
        raise NotImplementedError

    cdef int stored(self, object storage) except -1:
        raise NotImplementedError

    cdef void freed(self, uint64_t serial) noexcept:
        pass


cdef object span(str name, object source=None):
    return watcher.builtin(name, source) if on else None


def is_watched():
    """Whether a profiler is recording."""
    return on
