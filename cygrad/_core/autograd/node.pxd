from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF, Py_XINCREF
from libc.stdint cimport int64_t, uint8_t, uint64_t

from cygrad._backends.interface cimport Array
from cygrad._core.tensor.lifetime cimport Link

cdef enum:
    INLINE_DIMS = 4


ctypedef struct Edge:
    PyObject* node  # Owned; null where the input needs no gradient.
    int output_nr


# One result of the forward call: what a gradient for it has to look like.
ctypedef struct Output:
    int64_t* shape
    int64_t inline_shape[INLINE_DIMS]
    PyObject* device  # Borrowed; null for a result that has no gradient.
    int ndim
    int uses  # Tensors and edges that point here, counted only if the node has several outputs.
    int hint  # The edge of a tape that may lead here.
    uint8_t dtype
    bint cut  # By `truncate`: gradients stop here.


cdef enum SavedKind:
    NOT_SAVED
    SAVED_VALUE  # A size, a dim or the like, which outlives `release_variables`.
    SAVED_INPUT  # A tensor by reference, or a number in a tensor's place.
    SAVED_OUTPUT  # The data alone; it gets its node back on unpacking.
    SAVED_PACKED
    SAVED_LIST
    RELEASED


ctypedef struct Saved:
    PyObject* value  # Owned.
    uint64_t version
    int output_nr
    SavedKind kind


# One run of a node. Null stands for a zero gradient, and the caller owns both arrays' references.
ctypedef struct Flow:
    PyObject** grads  # One for each output of the forward call.
    PyObject** results  # One for each edge.
    char* wanted  # Likewise.
    int result_count
    bint plain  # Nothing is being recorded, so kernels may be fused and buffers reused.


# The last two are explained in tape.pxd.
cdef enum Role:
    FORMULA
    GATE
    TAPE


cdef class Node:
    cdef Edge* edges
    cdef Output* outputs
    cdef Saved* saved  # Points into the subclass.
    cdef int edge_count, output_count, saved_count
    cdef Role role
    cdef int slot  # Its place in the backward call that is being planned, if `visit` is that call.
    cdef uint64_t visit
    cdef uint64_t sequence_nr
    cdef uint64_t first_user  # The sequence number of the oldest node with an edge to this one.
    cdef dict batches  # If it was made under a transform: the `batch` of each output.
    cdef bint runs_without_grads
    cdef bint has_cuts
    cdef bint picks  # It is a subscript's; see `slices`.
    cdef readonly bint variables_were_released_
    cdef public object _hooks
    cdef Edge inline_edges[2]
    cdef Output inline_output
    cdef Link link
    cdef object __weakref__

    cdef int apply(self, Flow* flow) except -1
    cdef int release_variables(self) except -1
    # A node that computes the same, with no edges, outputs or saved values yet. Or None.
    cdef Node blank_twin(self)


cdef uint64_t last_sequence_nr
# Set by `history`: makes an edge lead to an ordinary node.
cdef int (*reveal_edge)(Node node, int position) except -1

cdef int reserve(Node node, int edge_count, int output_count) except -1
cdef int describe_output(Node node, int nr, const Array* array, object device) except -1
cdef void set_edge(Node node, int position, Node target, int output_nr) noexcept
cdef void leave_output(Node node, int nr) noexcept
cdef int cut_output(Node node, int nr) except -1
cdef void clear_saved(Node node) noexcept


cdef inline void use_output(Node node, int nr) noexcept:
    if node.output_count > 1:
        node.outputs[nr].uses += 1


cdef inline bint has_edge(Node node, int position) noexcept:
    return position < node.edge_count and node.edges[position].node != NULL


cdef inline bint wanted(Flow* flow, int position) noexcept:
    return position < flow.result_count and flow.wanted[position]


cdef inline object borrowed(PyObject* reference):
    return None if reference == NULL else <object>reference


cdef inline void store(PyObject** place, object value) noexcept:
    """Replace an owned reference; None is kept as null."""
    cdef PyObject* before = place[0]
    place[0] = <PyObject*>NULL if value is None else <PyObject*>value
    Py_XINCREF(place[0])
    Py_XDECREF(before)


cdef inline object name_of(Node node):
    # Through the class, because a custom function may store anything as `ctx.name`.
    return type(node).name(node)
