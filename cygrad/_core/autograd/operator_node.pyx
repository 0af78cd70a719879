"""The base of every generated node: what it saves, and its fused backward pass."""

cimport cython
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_DECREF, Py_XINCREF

from cygrad._backends.interface cimport (
    BRIEF, COMPLEX64, FLOAT32, MAP, MAP_SUM, MAX_INPUTS, Array, Kernel, Launch, Word, basic,
    is_narrow,
)
from cygrad._core.autograd.history cimport attach, link, node_of, output_of
from cygrad._core.autograd.node cimport (
    SAVED_VALUE, Output, Saved, borrowed, clear_saved, leave_output, reserve, store, wanted,
)
from cygrad._core.autograd.saved cimport (
    peek, save_list, save_tensor, save_value, unpack, unpack_raw,
)
from cygrad._core.dispatch.launch cimport add, add_array, begin, launch
from cygrad._core.dispatch.operator cimport (
    FROM_GRAD, KEEP_DEVICE, KEEP_DTYPE, KEEP_GEOMETRY, KEEP_LIST, KEEP_SHAPE, KEEP_SHAPES,
    KEEP_TENSOR, KEEP_VALUE, Field, Keep,
)
from cygrad._core.tensor.devices cimport device as Device, host
from cygrad._core.tensor.dtypes cimport dtype_of, promote
from cygrad._core.tensor.geometry cimport geometry_of
from cygrad._core.tensor.layout cimport (
    Scalar, allocate_like, broadcasts_to, fill, is_dense, may_overlap, read_number,
)
from cygrad._core.tensor.lifetime cimport drop, unlink
from cygrad._core.tensor.pools cimport (
    Destructor, Pool, Py_TYPE, allocate_object, has_weak_references, replace_allocator,
    replace_destructor,
)
from cygrad._core.tensor.size cimport count_elements, make_tuple
from cygrad._core.tensor.tensor cimport allocate, has_shape, is_exclusive, is_tensor, refuse_batch
from cygrad._core.transforms.levels cimport snapshot
from cygrad._core.transforms.tangents cimport share_tangents

from cygrad._core.registry import ops


@cython.binding(False)
cdef class OperatorNode(Node):
    """A node that was generated from the table. `_saved_<name>` gives what it saved."""

    cdef Node blank_twin(self):
        cdef OperatorNode twin = new_node(<Operator>self.op, self.variant, self.dtype)
        twin.live_edges = self.live_edges
        return twin

    def __getattr__(self, str name):
        cdef bint raw = name.startswith("_raw_saved_")
        names = field_names(self)
        field = name.removeprefix("_raw_saved_" if raw else "_saved_")
        if field == name or field not in names:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        cdef Saved* slot = &self.saved[<int>names.index(field)]
        cdef int source = (<Operator>self.op).fields[slot - self.saved].source
        if source >= 0 and self.variant.constants[source] != NULL and not raw:
            return <object>self.variant.constants[source]
        return unpack_raw(slot, self) if raw else unpack(slot, self)

    def __dir__(self):
        return [*object.__dir__(self), *[f"_saved_{name}" for name in field_names(self)]]


cdef list field_names(OperatorNode node):
    return [] if node.op == NULL else [each[0] for each in (<Operator>node.op).declaration.fields]


# Generated classes add only C fields, so those of one size can share their memory.
cdef Pool pools[16]
cdef Destructor destroy = <Destructor>(<PyTypeObject*>OperatorNode).tp_dealloc


cdef inline size_t size_class(PyTypeObject* kind) noexcept:
    return <size_t>(kind.tp_basicsize - (<PyTypeObject*>OperatorNode).tp_basicsize) // sizeof(Saved)


cdef PyObject* reuse(PyTypeObject* kind, Py_ssize_t count) noexcept:
    cdef PyObject* node = pools[size_class(kind)].take_as(kind)
    return node if node != NULL else allocate_object(kind, count)


cdef void recycle(PyObject* obj) noexcept:
    cdef Pool* pool = &pools[size_class(Py_TYPE(obj))]
    cdef PyObject* target
    cdef int i
    if not (
        (<Node>obj).link.previous != NULL
        and (<Node>obj).edges == (<Node>obj).inline_edges
        and (<Node>obj).inline_output.shape == (<Node>obj).inline_output.inline_shape
        and (<Node>obj)._hooks is None
        and (<Node>obj).batches is None
        and not has_weak_references(obj)
    ):
        destroy(obj)
        return
    unlink(&(<Node>obj).link)
    clear_saved(<Node>obj)
    for i in range((<Node>obj).edge_count):
        target = (<Node>obj).edges[i].node
        if target != NULL:
            (<Node>obj).edges[i].node = NULL
            if (<Node>target).output_count > 1:
                leave_output(<Node>target, (<Node>obj).edges[i].output_nr)
            drop(target)
    if not pool.has_room():
        destroy(obj)
        return
    Py_DECREF(None)  # `_hooks` and `batches` are about to be zeroed.
    Py_DECREF(None)
    pool.put(obj)


cdef inline OperatorNode new_node(Operator op, Variant* variant, int dtype):
    cdef OperatorNode node = <OperatorNode>op.make_node()
    cdef PyTypeObject* kind = Py_TYPE(<PyObject*>node)
    if <Destructor>kind.tp_dealloc != recycle and size_class(kind) < 16:
        replace_destructor(kind, recycle)
        replace_allocator(kind, reuse)
    node.op = <PyObject*>op
    node.variant = variant
    node.dtype = dtype
    node.picks = op.picks
    node.saved_count = op.field_count
    return node


cdef OperatorNode open_node(Operator op, Variant* variant, PyObject** args, int dtype):
    """A node with its edges in place. Views among the arguments must be fresh."""
    cdef OperatorNode node = new_node(op, variant, dtype)
    cdef int i, single_count = op.edge_count if op.list_edge < 0 else op.list_edge
    cdef tuple listed = () if op.list_edge < 0 else <tuple>args[op.edge_sources[op.list_edge]]
    cdef PyObject* arg
    reserve(node, single_count + len(listed), 0)
    for i in range(single_count):
        arg = args[op.edge_sources[i]]
        if is_tensor(arg) and link(node, i, <Tensor>arg):
            node.live_edges |= 1 << i
    for i in range(len(listed)):
        if link(node, single_count + i, <Tensor>listed[i]):
            node.live_edges |= 1 << single_count
    return node


cdef object shielded(object value, Tensor target):
    """A copy, with the same history, of a tensor that the write to `target` would spoil."""
    if not is_tensor(<PyObject*>value):
        return value
    cdef Tensor tensor = <Tensor>value
    if not (
        tensor.storage is target.storage or tensor.storage.mirrors
        or may_overlap(&tensor.array, &target.array)
    ):
        return value
    cdef Tensor copy = snapshot(tensor)
    share_tangents(copy, tensor)
    cdef Node source = node_of(tensor)
    if source is not None:
        attach(copy, source, output_of(tensor))
    return copy


cdef object shape_of(Tensor tensor):
    return make_tuple(tensor.array.shape, tensor.array.ndim)


cdef int save_field(
    OperatorNode node, int index, Keep keep, object value, unsigned modes
) except -1:
    cdef Saved* slot = &node.saved[index]
    if keep == KEEP_TENSOR:
        return save_tensor(slot, value, node, modes)
    if keep == KEEP_LIST:
        return save_list(slot, value, node, modes)
    if keep == KEEP_SHAPES:
        value = tuple([shape_of(<Tensor>each) for each in <tuple>value])
    elif is_tensor(<PyObject*>value):
        if keep == KEEP_SHAPE:
            value = shape_of(<Tensor>value)
        elif keep == KEEP_DTYPE:
            value = dtype_of((<Tensor>value).array.dtype)
        elif keep == KEEP_DEVICE:
            value = (<Tensor>value).storage.device
        elif keep == KEEP_GEOMETRY:
            value = geometry_of(<Tensor>value)
    return save_value(slot, value)


cdef int save_inputs(OperatorNode node, PyObject** args, Tensor target, unsigned modes) except -1:
    """Save the arguments that the live edges need. `target` is about to be written, or None."""
    cdef Field* field
    cdef int i
    for i in range(node.saved_count):
        field = &(<Operator>node.op).fields[i]
        if field.source < 0 or not node.variant.needed_by[i] & node.live_edges:
            continue
        if field.keep == KEEP_VALUE:
            Py_XINCREF(args[field.source])
            node.saved[i].value, node.saved[i].kind = args[field.source], SAVED_VALUE
            continue
        value = <object>args[field.source]
        if target is not None and field.keep == KEEP_TENSOR:
            value = shielded(value, target)
        elif target is not None and field.keep == KEEP_LIST:
            value = [shielded(each, target) for each in value]
        save_field(node, i, field.keep, value, modes)
    return 0


cdef int save_results(OperatorNode node, object results, unsigned modes) except -1:
    cdef Field* field
    cdef int i
    for i in range(node.saved_count):
        field = &(<Operator>node.op).fields[i]
        if field.source < 0 and node.variant.needed_by[i] & node.live_edges:
            value = results if is_tensor(<PyObject*>results) else results[-1 - field.source]
            save_field(node, i, field.keep, value, modes)
    return 0


cdef int variant_index(OperatorNode node) noexcept:
    return node.variant - (<Operator>node.op).variants


cdef int fused_backward(OperatorNode node, Flow* flow) except -1:
    """One pass over memory for each gradient; the last may overwrite the incoming one."""
    cdef int i, last = flow.result_count - 1
    while last > 0 and not flow.wanted[last]:
        last -= 1
    for i in range(last + 1):
        if not flow.wanted[i]:
            continue
        if node.variant.gradients[i] == NULL:
            store(&flow.results[i], <object>flow.grads[0])
        else:
            store(&flow.results[i], fused_gradient(
                node, i, flow.grads[0], i == last and is_exclusive(flow.grads[0])
            ))
    return 0


cdef Tensor fused_gradient(OperatorNode node, int position, PyObject* incoming, bint may_reuse):
    cdef Kernel* kernel = node.variant.gradients[position]
    cdef const Array* inputs[MAX_INPUTS]
    cdef PyObject* storages[MAX_INPUTS]
    cdef PyObject* held[MAX_INPUTS]
    cdef Scalar numbers[MAX_INPUTS]
    cdef Tensor grad = <Tensor>incoming, tensor
    cdef Saved* slot
    cdef int i, count = 0
    grad.pins += 1
    try:
        for i in range(kernel.input_count):
            if kernel.operands[i] == FROM_GRAD:
                inputs[i], storages[i] = &grad.array, <PyObject*>grad.storage
                continue
            slot = &node.saved[kernel.operands[i]]
            tensor = peek(slot, node)
            if tensor is None:
                read_number(<object>slot.value, &numbers[i])
                inputs[i], storages[i] = &numbers[i].array, <PyObject*>NULL
                continue
            tensor.pins += 1
            held[count] = NULL
            store(&held[count], tensor)
            count += 1
            check_still_fits(node, tensor, grad)
            inputs[i], storages[i] = &tensor.array, <PyObject*>tensor.storage
        return run_formula(node, position, grad, inputs, storages, may_reuse)
    finally:
        grad.pins -= 1
        for i in range(count):
            (<Tensor>held[i]).pins -= 1
            store(&held[i], None)


cdef inline int check_still_fits(OperatorNode node, Tensor saved, Tensor grad) except -1:
    # `.data` and unpack hooks can change a tensor with no trace in its version.
    refuse_batch(saved)
    if not broadcasts_to(&saved.array, grad.array.ndim, grad.array.shape) or (
        saved.storage.device is not grad.storage.device
        and (saved.array.ndim or not saved.array.on_host)
    ):
        raise RuntimeError(
            f"{node.name()} got a gradient of shape {list(grad.shape)} on {grad.device}, which "
            f"does not fit its saved tensor of shape {list(saved.shape)} on {saved.device}"
        )
    return 0


cdef inline bint is_summed_at_once(Output* receiver, Tensor grad) except -1:
    """Whether `map_sum` takes it. The CPU's takes several sums, if each has many terms."""
    cdef Array kept
    if receiver.ndim == 0 or receiver.ndim == 1 and receiver.shape[0] == 1:
        return True
    if grad.array.numel <= BRIEF or grad.storage.device is not host:
        return False
    kept.ndim, kept.shape = receiver.ndim, receiver.shape
    return (
        receiver.device == <PyObject*>host and receiver.dtype == grad.array.dtype
        and broadcasts_to(&kept, grad.array.ndim, grad.array.shape)
        and 64 * count_elements(receiver.shape, receiver.ndim) <= grad.array.numel
    )


cdef inline Tensor run_formula(
    OperatorNode node, int position, Tensor grad, const Array** inputs, PyObject** storages,
    bint may_reuse,
):
    cdef Kernel* kernel = node.variant.gradients[position]
    cdef Device device = grad.storage.device
    cdef Output* receiver = NULL
    cdef const Array* model = &grad.array
    cdef int i, dtype = node.dtype
    cdef Tensor out = None
    cdef Launch work
    cdef Word words[2]
    words[0].address, words[1].integer = kernel, node.dtype
    begin(&work, basic(MAP), words, 2)
    if node.edges[position].node != NULL:
        receiver = &(<Node>node.edges[position].node).outputs[node.edges[position].output_nr]
        if has_shape(&grad.array, receiver.ndim, receiver.shape):
            dtype = receiver.dtype
        elif is_summed_at_once(receiver, grad):
            out = allocate(device, receiver.dtype, receiver.ndim, receiver.shape)
            work.primitive = basic(MAP_SUM)
            add(&work, out)
        elif is_narrow(dtype):  # The engine sums these terms before it rounds.
            dtype = FLOAT32
    if out is not None:
        add(&work, grad)
    elif may_reuse and dtype == grad.array.dtype and is_dense(&grad.array):
        out = grad
        add(&work, out)
    else:
        # An expanded gradient says nothing about the best order of the dims.
        if not is_dense(model):
            for i in range(kernel.input_count):
                if has_shape(inputs[i], model.ndim, model.shape) and is_dense(inputs[i]):
                    model = inputs[i]
        out = allocate_like(device, dtype, model)
        add(&work, out)
    for i in range(kernel.input_count):
        add_array(&work, inputs[i], storages[i])
    launch(&work, device)
    return out


cdef object operand(OperatorNode node, object value):
    """A number or a tensor as the fused loop would see it: in the dtype of the forward pass."""
    cdef Tensor tensor
    if not is_tensor(<PyObject*>value):
        tensor = allocate(host, promote(node.dtype, FLOAT32), 0, NULL)
        fill(tensor, value)
        return tensor
    cdef int dtype = FLOAT32 if is_narrow(node.dtype) else node.dtype
    if (<Tensor>value).array.dtype == dtype:
        return value
    return ops._to_copy(value, dtype_of(dtype))


cdef object conjugate(object value):
    if not is_tensor(<PyObject*>value):
        return value.conjugate()
    return ops._conj(value) if (<Tensor>value).array.dtype >= COMPLEX64 else value


cdef tuple all_grads(OperatorNode node, Flow* flow):
    """The gradient of every output, with zeros for those that got none."""
    cdef Output* output
    cdef Tensor zeros
    cdef int i
    grads = []
    for i in range(node.output_count):
        output = &node.outputs[i]
        if flow.grads[i] == NULL and output.device != NULL:
            zeros = allocate(<Device>output.device, output.dtype, output.ndim, output.shape)
            fill(zeros, 0)
            grads.append(zeros)
        else:
            grads.append(borrowed(flow.grads[i]))
    return tuple(grads)


cdef bint any_wanted(Flow* flow, int first) noexcept:
    cdef int i
    for i in range(first, flow.result_count):
        if flow.wanted[i]:
            return True
    return False


cdef int give(OperatorNode node, Flow* flow, int position, object grad) except -1:
    if grad is not None and not is_tensor(<PyObject*>grad):
        raise TypeError(f"a formula of {node.name()} gave {type(grad).__name__}, not a tensor")
    store(&flow.results[position], grad)
    return 0


cdef tuple wanted_among(Flow* flow, tuple positions):
    return tuple([wanted(flow, position) != 0 for position in positions])


cdef int give_each(OperatorNode node, Flow* flow, tuple positions, object grads) except -1:
    """From a formula that serves several inputs. It may give None for those not wanted."""
    if not isinstance(grads, (tuple, list)) or len(grads) != len(positions):
        raise RuntimeError(f"a formula of {node.name()} must give {len(positions)} gradients")
    for position, grad in zip(positions, grads):
        if wanted(flow, position):
            give(node, flow, position, grad)
    return 0


cdef int give_list(OperatorNode node, Flow* flow, int first, object grads) except -1:
    cdef int i
    if len(grads) != flow.result_count - first:
        raise RuntimeError(
            f"a formula of {node.name()} gave {len(grads)} gradients for "
            f"{flow.result_count - first} tensors"
        )
    for i in range(first, flow.result_count):
        if wanted(flow, i):
            give(node, flow, i, grads[i - first])
    return 0
