"""In-place writes: which are refused, and how the others change history."""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t
from libcpp.algorithm cimport copy_n, equal
from libcpp.vector cimport vector

from cygrad._backends.interface cimport Array
from cygrad._core.autograd.flow cimport conformed, conforms, free_references, new_references
from cygrad._core.autograd.history cimport attach, forget_history, link, refuse_view, set_history
from cygrad._core.autograd.node cimport (
    Flow, Saved, borrowed, clear_saved, describe_output, has_edge, reserve, set_edge, store,
)
from cygrad._core.autograd.saved cimport save_value
from cygrad._core.autograd.strong_zeros cimport apply_strongly
from cygrad._core.dispatch cimport modes as switches
from cygrad._core.dispatch.modes cimport INFERENCE, STRONG_ZEROS, WATCHES_WRITES
from cygrad._core.tensor.dtypes cimport dtype_of
from cygrad._core.tensor.layout cimport copy_into, duplicate, fill, find_span, has_repeats
from cygrad._core.tensor.size cimport make_tuple
from cygrad._core.tensor.storage cimport Storage, new_storage
from cygrad._core.tensor.tensor cimport (
    ORDINARY, REQUIRES_GRAD, VOLATILE, alias, has_shape, is_exclusive, new_header, seal,
)
from cygrad._core.transforms.tangents cimport overwritten

from cygrad._core.registry import ops
from cygrad._core.tensor.geometry import Geometry


cdef int check_rewritable(Tensor target) except -1:
    """Refuse to give new history to a tensor that cannot take it."""
    if target.base is not None and target.base.storage is target.storage:
        if target.origin != ORDINARY:
            refuse_view(target, True)
        if target.base.node is None and target.base.flags & REQUIRES_GRAD:
            raise RuntimeError(
                "a view of a leaf Variable that requires grad is being used in an in-place "
                "operation."
            )
        if has_repeats(&target.base.array):
            raise RuntimeError(
                "cannot record an in-place operation on a view of a tensor in which more than one "
                "element refers to a single memory location; clone() that tensor first"
            )
    if target.node is None and target.flags & REQUIRES_GRAD:
        raise RuntimeError(
            "a leaf Variable that requires grad is being used in an in-place operation."
        )
    return 0


cdef int check_inference(Tensor target, unsigned modes) except -1:
    if target.storage.inference and not modes & INFERENCE:
        raise RuntimeError(
            "Inplace update to inference tensor outside InferenceMode is not allowed. Clone it "
            "to get a tensor that can be updated."
        )
    return 0


cdef int check_writable(Tensor target, bint recorded, unsigned modes) except -1:
    if recorded:
        check_rewritable(target)
    if target.storage.readonly:
        raise RuntimeError("cannot write to a tensor over read-only memory; clone() it first")
    check_inference(target, modes)
    if not target.array.contiguous and has_repeats(&target.array) and overlaps_itself(target):
        raise RuntimeError(
            "unsupported operation: more than one element of the written-to tensor refers to a "
            "single memory location. Please clone() the tensor before performing the operation."
        )
    if modes & WATCHES_WRITES:
        switches.callbacks.before_write(target)
    return 0


cdef bint overlaps_itself(Tensor tensor) except -1:
    """The exact answer, for the rare strides that interleave."""
    offsets = {0}
    for length, stride in zip(tensor.shape, tensor.stride()):
        if length > 1 and stride == 0:
            return True
    for length, stride in zip(tensor.shape, tensor.stride()):
        count = len(offsets) * length
        if count > 1 << 22:
            return True
        offsets = {offset + step * stride for offset in offsets for step in range(length)}
        if len(offsets) < count:
            return True
    return False


cdef int spread_volatile(Tensor target) except -1:
    if target.base is not None and target.base.storage is target.storage:
        spread_volatile(target.base)
    forget_history(target)
    target.flags |= VOLATILE
    return 0


cdef enum:
    FEW_DIMS = 3  # With more, a `CopySlices` would be too large for Python's quick allocator.


# Where a tensor lies in a block of memory. This is `Geometry` without the Python objects.
cdef cppclass Place:
    int64_t few[2 * FEW_DIMS]
    vector[int64_t] many
    int64_t offset
    int dtype, ndim


cdef inline int64_t* dims_of(Place* place) noexcept:
    """The shape, and then the strides."""
    return &place.few[0] if place.ndim <= FEW_DIMS else place.many.data()


cdef int note_place(Place* place, const Array* array, char* start) except -1:
    cdef int i
    if array.ndim > FEW_DIMS:
        place.many.resize(2 * array.ndim)
    place.offset, place.dtype, place.ndim = array.data - start, array.dtype, array.ndim
    cdef int64_t* dims = dims_of(place)
    for i in range(array.ndim):
        dims[i], dims[array.ndim + i] = array.shape[i], array.strides[i]
    return 0


cdef bint lies_at(Tensor tensor, Place* place, int64_t nbytes) noexcept:
    cdef int64_t* dims = dims_of(place)
    return (
        tensor.array.data - tensor.storage.data == place.offset and tensor.storage.nbytes >= nbytes
        and tensor.array.dtype == place.dtype
        and has_shape(&tensor.array, place.ndim, dims)
        and equal(dims + place.ndim, dims + 2 * place.ndim, tensor.array.strides)
    )


cdef Tensor tensor_at(Storage storage, Place* place):
    cdef Tensor tensor = new_header(storage, storage.data + place.offset, place.dtype, place.ndim)
    copy_n(dims_of(place), 2 * place.ndim, tensor.array.shape)
    seal(tensor)
    return tensor


cdef object geometry_at(Place* place):
    cdef int64_t* dims = dims_of(place)
    shape, strides = make_tuple(dims, place.ndim), make_tuple(dims + place.ndim, place.ndim)
    return Geometry(shape, strides, place.offset, dtype_of(place.dtype))


@cython.final
@cython.binding(False)
cdef class CopySlices(Node):
    """The node of a tensor that was written through a view."""

    cdef Saved writer  # The node of the write itself.
    cdef int position, writer_output  # Which of its inputs, and of its outputs, the view is.
    cdef Place whole, part  # Of the base and the view, from the base's first byte.
    cdef int64_t nbytes

    def name(self):
        """The name that PyTorch gives this node."""
        return "torch::autograd::CopySlices"

    cdef Node blank_twin(self):
        cdef CopySlices twin = new_copy_slices(self.position, self.writer_output)
        twin.whole, twin.part, twin.nbytes = self.whole, self.part, self.nbytes
        return twin

    cdef int apply(self, Flow* flow) except -1:
        cdef Tensor whole, part, replacement
        if self.writer.value == NULL:
            return 0
        if flow.plain:
            if is_exclusive(flow.grads[0]) and (
                lies_at(<Tensor>flow.grads[0], &self.whole, self.nbytes)
            ):
                whole = <Tensor>flow.grads[0]
            else:
                whole = <Tensor>flow.grads[0]
                whole = tensor_at(new_storage(whole.storage.device, self.nbytes), &self.whole)
                copy_into(whole, <Tensor>flow.grads[0])
            part = tensor_at(whole.storage, &self.part)
            incoming = duplicate(part)  # This reference also keeps a formula from overwriting it.
            replacement = run_writer(self, flow, incoming)
            if replacement is incoming:
                pass
            elif replacement is not None:
                copy_into(part, replacement)
            elif flow.wanted[self.position]:
                fill(part, 0)
        else:
            whole = <Tensor>flow.grads[0]
            places = geometry_at(&self.whole), geometry_at(&self.part)
            part = ops._relayout(whole, *places)
            replacement = run_writer(self, flow, part)
            if flow.wanted[self.position]:
                replacement = ops.zeros_like(part) if replacement is None else replacement
                whole = overwritten(whole, places[0], places[1], replacement)
        if flow.wanted[self.position]:
            store(&flow.results[self.position], whole)
        return 0

    cdef int release_variables(self) except -1:
        if self.writer.value != NULL:
            (<Node>self.writer.value).release_variables()
        if self.has_cuts:
            clear_saved(self)
        self.variables_were_released_ = True
        return 0


cdef inline CopySlices new_copy_slices(int position, int writer_output):
    cdef CopySlices copy = CopySlices.__new__(CopySlices)
    copy.saved = &copy.writer
    copy.saved_count = 1
    copy.position, copy.writer_output = position, writer_output
    return copy


cdef Tensor run_writer(CopySlices node, Flow* flow, Tensor grad):
    """Fill in the gradients of the other inputs, and return that of the view's old value."""
    cdef Node writer = <Node>node.writer.value
    cdef Flow inner = flow[0]
    cdef Tensor replacement
    cdef char wanted = flow.wanted[node.position]
    cdef PyObject* only = NULL
    inner.grads = &only if writer.output_count == 1 else new_references(writer.output_count)
    flow.wanted[node.position] = wanted and has_edge(writer, node.position)
    try:
        store(&inner.grads[node.writer_output], grad)
        if switches.thread_state().modes & STRONG_ZEROS:
            apply_strongly(writer, &inner)
        else:
            writer.apply(&inner)
    finally:
        flow.wanted[node.position] = wanted
        if inner.grads == &only:
            store(&only, None)
        else:
            free_references(inner.grads, writer.output_count)
    replacement = <Tensor>borrowed(flow.results[node.position])
    store(&flow.results[node.position], None)
    if replacement is None or conforms(replacement, &writer.outputs[node.writer_output]):
        return replacement
    return conformed(
        replacement, &writer.outputs[node.writer_output], flow.plain, writer, node.position
    )


cdef Tensor rebase(Tensor target, Node node, int nr, int position):
    """Record that `node` wrote its input at `position`, and return a stand-in for that output."""
    cdef Tensor base = target.base, output
    cdef CopySlices copy
    cdef char* start
    cdef char* stop
    cdef char* part_start
    cdef char* part_stop
    cdef int i
    if base is None or base.storage is not target.storage:
        target.base = None
        set_history(target, node, nr)
        return target
    describe_output(node, nr, &target.array, target.storage.device)
    copy = new_copy_slices(position, nr)
    base.storage.placed = True
    save_value(&copy.writer, node)
    find_span(&base.array, &start, &stop)
    find_span(&target.array, &part_start, &part_stop)
    if target.array.numel == 0:
        start, stop = (start, stop) if base.array.numel else (base.array.data, base.array.data)
    elif base.array.numel == 0 or part_start < start or part_stop > stop:
        raise RuntimeError("cannot record a write to a view that reaches outside its base")
    note_place(&copy.whole, &base.array, start)
    note_place(&copy.part, &target.array, start)
    copy.nbytes = stop - start
    reserve(copy, node.edge_count, 1)
    link(copy, position, base)
    for i in range(node.edge_count):
        if i != position and node.edges[i].node != NULL:
            set_edge(copy, i, <Node>node.edges[i].node, node.edges[i].output_nr)
    copy.batches = None if node.batches is None else {}
    set_history(base, copy, 0)
    output = alias(target)
    attach(output, node, nr)
    return output
