from cpython.object cimport PyObject


cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void* obj)
    Py_ssize_t refcount "Py_REFCNT"(PyObject* obj)


cdef struct Link:
    Link* previous  # Null while the owner is not in the list.
    Link* next
    PyObject* owner


cdef Link hidden
cdef void drop(PyObject* reference) noexcept


cdef inline void hide(Link* link, PyObject* owner) noexcept:
    """Keep a new object from the cycle collector until its next full collection."""
    PyObject_GC_UnTrack(owner)
    link.owner = owner
    link.previous = &hidden
    link.next = hidden.next
    link.next.previous = link
    hidden.next = link


cdef inline void unlink(Link* link) noexcept:
    if link.previous != NULL:
        link.previous.next = link.next
        link.next.previous = link.previous
        link.previous = NULL
