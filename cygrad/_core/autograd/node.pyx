"""The vertex of the backward graph: its edges, its outputs and the slots of what it saved."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.object cimport PyTypeObject, inquiry, traverseproc, visitproc

from cygrad._core.dispatch cimport modes
from cygrad._core.tensor.lifetime cimport drop, hide, unlink

from cygrad._core.autograd import anomaly
from cygrad._core.autograd.hooks import add_hook, hooks_of

cdef list cut_off = []  # Nodes that wait to let go of their edges.
cdef bint freeing = False


@cython.binding(False)
cdef class Node:
    """Node()\n--\n
    A step of the backward pass, which turns gradients of outputs into gradients of inputs.

    Only operators make nodes. `variables_were_released_` says whether what it saved has been freed.
    """

    def __init__(self):
        raise TypeError(f"cannot create '{type(self).__name__}' instances")

    def __dealloc__(self):
        cdef int i
        unlink(&self.link)
        clear_saved(self)
        clear_edges(self)
        for i in range(self.output_count):
            if self.outputs[i].shape != self.outputs[i].inline_shape:
                PyMem_Free(self.outputs[i].shape)
        if self.outputs != &self.inline_output:
            PyMem_Free(self.outputs)
        if self.edges != self.inline_edges:
            PyMem_Free(self.edges)

    cdef int apply(self, Flow* flow) except -1:
        raise NotImplementedError(f"{self.name()} has no derivative")

    cdef int release_variables(self) except -1:
        cdef int i
        cdef PyObject* value
        for i in range(self.saved_count):
            if self.saved[i].kind > SAVED_VALUE:
                value = self.saved[i].value
                self.saved[i].value = NULL
                self.saved[i].kind = RELEASED
                drop(value)
        self.variables_were_released_ = True
        return 0

    cdef Node blank_twin(self):
        return None

    def name(self):
        """The name of the node's class, such as `MulBackward0`."""
        return type(self).__name__

    @property
    def next_functions(self):
        """For each input of the forward call, its node (or None) and which output it is there."""
        cdef int i
        for i in range(self.edge_count):
            reveal_edge(self, i)
        return tuple([
            (borrowed(self.edges[i].node), self.edges[i].output_nr) for i in range(self.edge_count)
        ])

    @property
    def metadata(self):
        """A dict for the user's own notes, which lives as long as the node."""
        return hooks_of(self).metadata

    @property
    def requires_grad(self):
        """True, as for every node."""
        return True

    def register_prehook(self, fn):
        """Call `fn(grad_outputs)` before the node runs. It may return other gradients."""
        return add_hook(hooks_of(self).before, fn)

    def register_hook(self, fn):
        """Call `fn(grad_inputs, grad_outputs)` after the node. It may return new `grad_inputs`."""
        return add_hook(hooks_of(self).after, fn)

    def _sequence_nr(self):
        return self.sequence_nr

    def __repr__(self):
        return f"<{type(self).__name__} object at {id(self):#x}>"

    def __reduce__(self):
        raise TypeError(f"cannot pickle or copy the backward node {self.name()}")


cdef void* allocate(size_t count, size_t size) except NULL:
    cdef void* block = PyMem_Calloc(count, size)
    if block == NULL:
        raise MemoryError()
    return block


cdef int reserve(Node node, int edge_count, int output_count) except -1:
    """Give a new node its edges, its outputs and its place in the order of creation.

    Either count may be zero, and be given by a later call. A node that has a place keeps it.
    """
    global last_sequence_nr
    if edge_count and not node.edge_count:
        node.edges = (
            <Edge*>node.inline_edges if edge_count <= 2
            else <Edge*>allocate(edge_count, sizeof(Edge))
        )
        node.edge_count = edge_count
    if output_count and not node.output_count:
        node.outputs = (
            &node.inline_output if output_count == 1
            else <Output*>allocate(output_count, sizeof(Output))
        )
        node.output_count = output_count
    if node.sequence_nr == 0:
        last_sequence_nr += 1
        node.sequence_nr = last_sequence_nr
    if node.link.owner == NULL:
        hide(&node.link, <PyObject*>node)
        if modes.anomaly_modes & modes.DETECT_ANOMALY:
            anomaly.remember_origin(node)
    return 0


cdef int describe_output(Node node, int nr, const Array* array, object device) except -1:
    cdef Output* output = &node.outputs[nr]
    cdef int64_t* shape = output.inline_shape
    cdef int i
    if array.ndim > INLINE_DIMS:
        shape = <int64_t*>allocate(array.ndim, sizeof(int64_t))
    if output.shape != NULL and output.shape != output.inline_shape:
        PyMem_Free(output.shape)
    for i in range(array.ndim):
        shape[i] = array.shape[i]
    output.shape = shape
    output.ndim = array.ndim
    output.dtype = array.dtype
    output.device = <PyObject*>device
    return 0


cdef void set_edge(Node node, int position, Node target, int output_nr) noexcept:
    """Point an edge that is still null at `target`."""
    use_output(target, output_nr)
    if target.first_user == 0 or node.sequence_nr < target.first_user:
        target.first_user = node.sequence_nr
    Py_XINCREF(<PyObject*>target)
    node.edges[position].node = <PyObject*>target
    node.edges[position].output_nr = output_nr


cdef void clear_edges(Node node) noexcept:
    cdef int i
    cdef PyObject* target
    for i in range(node.edge_count):
        target = node.edges[i].node
        if target != NULL:
            node.edges[i].node = NULL
            if (<Node>target).output_count > 1:
                leave_output(<Node>target, node.edges[i].output_nr)
            drop(target)


cdef void clear_saved(Node node) noexcept:
    cdef int i
    cdef PyObject* value
    for i in range(node.saved_count):
        value = node.saved[i].value
        if value != NULL:
            node.saved[i].value = NULL
            node.saved[i].kind = RELEASED
            drop(value)


cdef inline bint is_open(Node node, int nr) noexcept:
    return 0 <= nr < node.output_count and not node.outputs[nr].cut and node.outputs[nr].uses


cdef void free_if_cut_off(Node node, int closed) noexcept:
    """Let go of what lies behind a node once no gradient can pass through it any more."""
    global freeing
    cdef int distance
    # Looking outwards from the output that has just closed keeps closing them all near linear.
    for distance in range(node.output_count):
        if is_open(node, closed + distance) or is_open(node, closed - distance):
            return
    # One node can cut off the next, along a chain of any length.
    cut_off.append(node)
    if freeing:
        return
    freeing = True
    try:
        while cut_off:
            node = cut_off.pop()
            node.release_variables()
            node.runs_without_grads = False
            clear_edges(node)
    finally:
        freeing = False


cdef void leave_output(Node node, int nr) noexcept:
    if node.output_count > 1:
        node.outputs[nr].uses -= 1
        if node.has_cuts and node.outputs[nr].uses == 0:
            free_if_cut_off(node, nr)


cdef int cut_output(Node node, int nr) except -1:
    node.has_cuts = True
    node.outputs[nr].cut = True
    free_if_cut_off(node, nr)
    return 0


# Edges and saved slots are C arrays, so the collector has to be shown them by hand. Subclasses
# reach these functions through the type, as long as they are defined in other modules.
cdef traverseproc traverse_fields = (<PyTypeObject*>Node).tp_traverse
cdef inquiry clear_fields = (<PyTypeObject*>Node).tp_clear


cdef int traverse(PyObject* obj, visitproc visit, void* context) noexcept:
    cdef int i, stop = 0
    for i in range((<Node>obj).edge_count):
        if not stop and (<Node>obj).edges[i].node != NULL:
            stop = visit((<Node>obj).edges[i].node, context)
    for i in range((<Node>obj).saved_count):
        if not stop and (<Node>obj).saved[i].value != NULL:
            stop = visit((<Node>obj).saved[i].value, context)
    return stop or traverse_fields(obj, visit, context)


cdef int clear(object node) noexcept:
    clear_saved(<Node>node)
    clear_edges(<Node>node)
    return clear_fields(node)


(<PyTypeObject*>Node).tp_traverse = <traverseproc>traverse
(<PyTypeObject*>Node).tp_clear = <inquiry>clear
