from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from cygrad._core.autograd.node cimport Flow, Node
from cygrad._core.autograd.plan cimport Plan
from cygrad._core.dispatch.modes cimport ThreadState


# One backward call.
cdef class Task:
    cdef Plan plan
    cdef Flow flow
    cdef ThreadState* state
    cdef int64_t id
    cdef bint retain_graph, everywhere, unrecorded
    cdef bint has_applied  # Until a node has run, all is as the plan found it.
    cdef dict captures  # Step -> the gradients that arrived there. Tapes use negative keys.
    cdef dict steps_by_node
    cdef list callbacks
    cdef list targets  # The `inputs` of a `backward`.
    cdef Task enclosing
    cdef list inside  # The levels of `vmap` that batch the roots or their gradients.


cdef int hand_on(Task task, PyObject** gift, int target, int nr, Node sender) except -1
cdef dict run_part(Task whole, Plan plan, bint retain_graph)
cdef tuple run_backward(
    list roots, list grads, list inputs, bint accumulate, bint retain_graph, bint create_graph
)
