"""How graphs die: without recursion, and without taxing the cycle collector while they live.

Tensors and nodes are hidden from the collector as they are made, because its young collections
would walk a growing graph again and again. A full collection reveals them all first, so a cycle
through a hook or a gradient is still collected, only later.
"""

from cpython.ref cimport Py_XDECREF
from libc.stdlib cimport realloc

import gc


cdef extern from "Python.h":
    void PyObject_GC_Track(void* obj)
    bint PyObject_GC_IsTracked(PyObject* obj)


cdef enum:
    MAX_DEPTH = 24

hidden.previous = hidden.next = &hidden

cdef int depth = 0
cdef PyObject** postponed = NULL
cdef size_t postponed_count = 0, postponed_capacity = 0


def reveal(phase, info):
    cdef Link* link
    if phase != "start" or info["generation"] != 2:
        return
    while hidden.next != &hidden:
        link = hidden.next
        unlink(link)
        if refcount(link.owner) > 0 and not PyObject_GC_IsTracked(link.owner):
            PyObject_GC_Track(link.owner)


gc.callbacks.append(reveal)


cdef bint postpone(PyObject* reference) noexcept:
    global postponed, postponed_count, postponed_capacity
    cdef void* grown
    if postponed_count == postponed_capacity:
        grown = realloc(postponed, (2 * postponed_capacity + 64) * sizeof(PyObject*))
        if grown == NULL:
            return False
        postponed = <PyObject**>grown
        postponed_capacity = 2 * postponed_capacity + 64
    postponed[postponed_count] = reference
    postponed_count += 1
    return True


cdef void drop(PyObject* reference) noexcept:
    """Give up a reference that may be the head of a long chain."""
    global depth, postponed_count
    if reference == NULL or refcount(reference) > 1:
        Py_XDECREF(reference)
        return
    if depth >= MAX_DEPTH and postpone(reference):
        return
    depth += 1
    Py_XDECREF(reference)
    while depth == 1 and postponed_count:
        postponed_count -= 1
        Py_XDECREF(postponed[postponed_count])
    depth -= 1
