"""The saved-tensor hooks that were set last: reading a thread-local costs more than a hook."""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t


cdef extern from "Python.h":
    ctypedef struct PyThreadState
    PyThreadState* PyThreadState_Get()
    uint64_t PyThreadState_GetID(PyThreadState* thread)


cdef PyObject* latest = NULL  # Borrowed; it nulls this as it dies.


@cython.final
@cython.internal
@cython.no_gc
cdef class Note:
    cdef object hooks
    cdef uint64_t thread

    def __dealloc__(self):
        global latest
        if latest == <PyObject*>self:
            latest = NULL


cdef object note_hooks(object hooks):
    """The result is for the thread to keep, so that the hooks do not outlive it."""
    global latest
    cdef Note note = Note.__new__(Note)
    note.hooks, note.thread = hooks, PyThreadState_GetID(PyThreadState_Get())
    latest = <PyObject*>note
    return note


cdef object latest_hooks():
    """None if another thread has set its own since."""
    if latest == NULL or (<Note>latest).thread != PyThreadState_GetID(PyThreadState_Get()):
        return None
    return (<Note>latest).hooks
