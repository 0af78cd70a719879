from cpython.object cimport PyObject

from cygrad._core.autograd.node cimport GATE, TAPE, Node


# The history of many calls that `compile` has followed, in place of their nodes. It is the `node`
# of their results, whose `node_output` is their row. Its edges lead to all that they took from
# outside, and only gates lead to it. Python never sees either: the tape unfolds into nodes first.
cdef class Tape(Node):
    cdef void leave(self, int row) noexcept  # The row's tensor has let go.
    cdef void hand_over(self, int row, PyObject* tensor) noexcept
    # Unless it `insists`, a short tape unfolds instead, and this gives None.
    cdef Node gate(self, int row, bint insists)
    cdef void forget_gate(self, int row) noexcept
    cdef int unfold(self) except -1


# Stands for one row at the end of an edge. Once the tape has unfolded, it leads to the row's node.
cdef class Gate(Node):
    cdef Tape tape  # None from then on.
    cdef int row


ctypedef struct Tapes:
    int (*unfold_all)() except -1
    void (*seal)() noexcept  # No more is added to the newest.


cdef Tapes tapes  # Null until `compile` is first used.

cdef int skip_gate(Node node, int position) except -1


cdef inline int unfold_behind(Node node, int position) except -1:
    """Make an edge lead to an ordinary node."""
    cdef PyObject* target = node.edges[position].node
    if target != NULL and (<Node>target).role == GATE:
        if (<Gate>target).tape is not None:
            (<Gate>target).tape.unfold()
        skip_gate(node, position)
    return 0


cdef inline bint is_tape(Node node) noexcept:
    return node is not None and node.role == TAPE
