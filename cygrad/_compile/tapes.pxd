from cpython.object cimport PyObject
from libc.stdint cimport int32_t, uint64_t
from libcpp.vector cimport vector

from cygrad._compile.books cimport Book
from cygrad._compile.recipes cimport Recipe
from cygrad._compile.signatures cimport Number
from cygrad._compile.words cimport Few
from cygrad._core.autograd.node cimport Node
from cygrad._core.autograd.recomputed cimport OrderedPack
from cygrad._core.autograd.tape cimport Tape
from cygrad._core.dispatch.modes cimport ThreadState
from cygrad._core.tensor.lifetime cimport Link


# One result with history. A call's rows are adjacent, and the first stands for the call.
ctypedef struct Row:
    PyObject* recipe  # Owned; null in all but the first.
    PyObject* tensor  # Borrowed; it calls `leave`.
    int first
    int uses  # Tensors, gates and living calls that lead to any of the call's rows.
    int words_at, slots_at


# `Node.saved` holds a slot for each spot of each call, by its kind:
#   SAVED_VALUE   a number: the bits of a double in `version`, and whether an int in `output_nr`
#   SAVED_INPUT   a tensor from outside
#   SAVED_OUTPUT  a storage, with the offset in `output_nr`: a tensor would hold the tape in turn
#   SAVED_PACKED  what a checkpoint has packed
cdef class CallTape(Tape):
    cdef Few[Row] rows
    # For each call: its recipe's id, then each linked input's row, or ~edge. Tapes with the same
    # words have the same nodes.
    cdef Few[int32_t] words
    cdef uint64_t hash
    cdef uint64_t last_sequence_nr
    cdef ThreadState* thread
    cdef int node_count, saved_capacity, edge_capacity
    cdef int room  # For so many more brief calls.
    cdef int passes  # Backward calls that have entered it.
    cdef int pending  # Those that have not ended.
    cdef bint is_odd  # An edge's target does not fit its tensor, so only nodes know what to do.
    cdef bint is_unfolded
    cdef Few[int] dead  # Calls that are still to be freed.
    cdef vector[int] edge_uses
    cdef vector[PyObject*] gates  # Borrowed, by row.
    cdef vector[char] released  # By node.
    cdef PyObject* book  # Owned.
    cdef PyObject* nodes  # Owned: a list, if it has unfolded while a call was pending.
    cdef Link living


cdef PyObject* newest  # Borrowed. No other tape takes more calls.
cdef list (*make_nodes)(CallTape tape)  # Set by `unfolding`.

cdef int add_call(
    Book book, Recipe recipe, PyObject** objects, char** addresses, const Number* numbers,
    ThreadState* thread,
) except -1
cdef bint is_futile(Recipe recipe, ThreadState* thread) noexcept
cdef int pack_slots(CallTape tape, Recipe recipe, int slots_at, OrderedPack hook) except -1
cdef int set_idle(CallTape tape) except -1
cdef void skip_sequence_nrs(uint64_t last_before) noexcept
cdef object header_for_spot(Recipe recipe, int index, PyObject* storage, char* data)


cdef inline int known_edge(CallTape tape, PyObject* target, int nr) noexcept:
    cdef int edge = (<Node>target).outputs[nr].hint
    if edge < tape.edge_count and tape.edges[edge].node == target:
        return edge if tape.edges[edge].output_nr == nr else -1
    return -1
