from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from cygrad._core.autograd.node cimport Node


# One node's part in one backward call.
ctypedef struct Step:
    PyObject* node  # Owned.
    uint64_t priority
    int grads  # Where its incoming gradients start in `Plan.grads`.
    int routes  # Where its edges start in `Plan.routes`.
    int waiting  # Gradients that are still to come.
    bint reached  # Its gradient is of use.
    bint runs
    bint captured


ctypedef struct Route:
    int step  # -1 if the gradient is of no use.
    int output_nr


cdef class Plan:
    cdef Step* steps
    cdef Route* routes
    cdef PyObject** grads
    cdef int* ready  # A heap of steps.
    cdef int step_count, step_capacity, route_count, route_capacity, grad_count, ready_count
    cdef int widest  # The most edges that a node has.
    cdef uint64_t visit

    cdef int add(self, Node node) except -1
    cdef int find(self, Node node) noexcept
    cdef int explore(self, uint64_t floor) except -1
    cdef int prune(self) except -1
    cdef void push(self, int step) noexcept
    cdef int pop(self) noexcept
