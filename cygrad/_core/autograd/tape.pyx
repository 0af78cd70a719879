"""What the graph and the engine know of the tapes that `compile` records."""

cimport cython

from cygrad._core.autograd.node cimport Flow, borrowed, set_edge, store
from cygrad._core.tensor.lifetime cimport drop


cdef class Tape(Node):
    cdef void leave(self, int row) noexcept:
        pass

    cdef void hand_over(self, int row, PyObject* tensor) noexcept:
        pass

    cdef Node gate(self, int row, bint insists):
        raise NotImplementedError

    cdef void forget_gate(self, int row) noexcept:
        pass

    cdef int unfold(self) except -1:
        raise NotImplementedError


@cython.final
@cython.no_gc_clear  # The tape's borrowed pointer must be reset before `tape` is lost.
cdef class Gate(Node):
    def __dealloc__(self):
        cdef PyObject* tape = NULL
        if self.tape is not None:
            self.tape.forget_gate(self.row)
            store(&tape, self.tape)
            self.tape = None
            drop(tape)

    cdef int apply(self, Flow* flow) except -1:
        store(flow.results, borrowed(flow.grads[0]))
        return 0


cdef int skip_gate(Node node, int position) except -1:
    """Point an edge past a gate whose tape has unfolded."""
    cdef PyObject* gate = node.edges[position].node
    node.edges[position].node = NULL
    set_edge(node, position, <Node>(<Node>gate).edges[0].node, (<Node>gate).edges[0].output_nr)
    drop(gate)
    return 0
