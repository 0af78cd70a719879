from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from cygrad._core.autograd.node cimport Node


# One node's part in one backward call.
ctypedef struct Step:
    PyObject* node  # Owned.
    PyObject* passage  # Owned; null but for a tape.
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
    cdef list inputs  # The (node, output) pairs whose gradients are asked for, or None for all.

    cdef int append(self, Node node) except -1
    cdef int add(self, Node node) except -1
    cdef Route* open_routes(self, int index) except NULL
    cdef int finish(self) except -1
    cdef int find(self, Node node) noexcept
    cdef int explore(self, uint64_t floor) except -1
    cdef int prune(self) except -1
    cdef void push(self, int step) noexcept
    cdef int pop(self) noexcept


# One tape's part in one backward call. A gradient stays at its gate until the tape runs.
cdef class Passage:
    cdef const char* reached  # For each edge of the tape.

    # Once the routes from the tape are final: cut off the gates that lead to nothing.
    cdef int settle(self, Plan plan) except -1
    cdef int run(self, object task) except -1


# Takes the steps of the tape and of its gates, and the positions of its rows among the inputs.
# It gives None if the tape has unfolded instead.
cdef Passage (*enter_tape)(Plan plan, int step, list gates, list positions)
