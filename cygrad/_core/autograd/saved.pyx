"""Keeping tensors from forward to backward, and noticing when they have changed."""

cimport cython
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New

from cygrad._core.autograd cimport recomputed
from cygrad._core.autograd.history cimport attach, flags_of, node_of, output_of, refresh, reveal
from cygrad._core.autograd.node cimport (
    NOT_SAVED, RELEASED, SAVED_INPUT, SAVED_LIST, SAVED_OUTPUT, SAVED_PACKED, SAVED_VALUE,
    SavedKind, borrowed, name_of, store,
)
from cygrad._core.autograd.tape cimport unfold_behind
from cygrad._core.autograd.tuples cimport has_size, set_item
from cygrad._core.dispatch cimport modes as switches
from cygrad._core.dispatch.latest_hooks cimport latest_hooks
from cygrad._core.dispatch.modes cimport (
    NO_GRAD, PACKS_SAVED, UNRECORDED, UNTRACKED, ThreadState, thread_state,
)
from cygrad._core.tensor.size cimport make_size
from cygrad._core.tensor.tensor cimport (
    DUAL, ORDINARY, REQUIRES_GRAD, TRANSFORMED, alias, catch_up, is_tensor,
)
from cygrad._core.transforms.tangents cimport share_tangents

from cygrad._core.autograd.recomputed import unpack as unpack_slot

cdef object checkpoint_unpack = unpack_slot


@cython.final
@cython.freelist(1024)
@cython.binding(False)
cdef class SavedVariable:
    """A saved tensor that is in a list, has passed through a hook, or may be given one."""

    def register_hooks(self, pack_hook, unpack_hook):
        """Store `pack_hook(tensor)` in place of the tensor, and `unpack_hook` it when needed."""
        if not (callable(pack_hook) and callable(unpack_hook)):
            raise TypeError("the pack and unpack hooks must be callable")
        if self.unpack_hook is not None:
            raise RuntimeError(
                "Calling register_hooks on a saved tensor whose hooks have already been set."
            )
        if not isinstance(self.data, Tensor):
            raise RuntimeError("Calling register_hooks on a saved tensor with value None")
        pack(self, pack_hook, unpack_hook)


cdef inline Tensor stand_in(Tensor source):
    """The same values and tangents, with no history."""
    cdef Tensor tensor = alias(source)
    if flags_of(source) & DUAL:
        share_tangents(tensor, source)
    return tensor


def without_history(Tensor tensor not None):
    """For a pack hook that keeps an input's values and tangents, but must not keep its graph."""
    return stand_in(tensor)


cdef object run_pack_hook(pack_hook, Tensor tensor, bint is_output):
    cdef ThreadState* state = thread_state()
    cdef unsigned modes = state.modes
    cdef uint64_t version = tensor.storage.version
    state.modes |= NO_GRAD
    try:
        # An output comes without its history, or a hook that keeps it would make a cycle.
        data = pack_hook(stand_in(tensor) if is_output else tensor)
    finally:
        state.modes = state.modes & ~NO_GRAD | modes & NO_GRAD
    if tensor.storage.version != version:
        raise RuntimeError("A saved tensor pack hook is modifying its input in place.")
    return data


cdef inline int pack(SavedVariable variable, pack_hook, unpack_hook) except -1:
    cdef Tensor tensor = <Tensor>variable.data
    # A checkpoint's hook calls no operator on a tensor that no transform has touched.
    cdef bint direct = (
        isinstance(pack_hook, recomputed.OrderedPack) and not flags_of(tensor) & TRANSFORMED
    )
    if direct:
        data = (<recomputed.OrderedPack>pack_hook).pack(tensor)
    else:
        data = run_pack_hook(pack_hook, tensor, variable.is_output)
    if not variable.is_output:
        if tensor.origin == ORDINARY:
            refresh(tensor)
        variable.source = node_of(tensor)
        variable.output_nr = output_of(tensor)
    if direct and type(data) is recomputed.Slot:
        variable.shape = (<recomputed.Slot>data).shape
    else:
        variable.shape = make_size(tensor.array.shape, tensor.array.ndim)
    variable.data = data
    variable.unpack_hook = unpack_hook
    return 0


cdef inline void put(Saved* slot, object value, SavedKind kind) noexcept:
    Py_INCREF(value)
    slot.value = <PyObject*>value
    slot.kind = kind


cdef inline int check_savable(Tensor tensor) except -1:
    if tensor.storage.inference:
        raise RuntimeError(
            "Inference tensors cannot be saved for backward. Clone the tensor outside "
            "inference_mode to get one that can."
        )
    return 0


cdef SavedVariable new_variable(Tensor tensor, Node owner, unsigned modes):
    cdef SavedVariable variable = SavedVariable.__new__(SavedVariable)
    if tensor is None:
        return variable
    check_savable(tensor)
    variable.is_output = tensor.node is owner
    variable.data = stand_in(tensor) if variable.is_output else tensor
    variable.output_nr = NO_HISTORY if tensor.node is None else tensor.node_output
    variable.version = tensor.storage.version
    variable.serial = tensor.storage.serial
    if modes & PACKS_SAVED:
        hooks = latest_hooks()
        pack_hook, unpack_hook = switches.callbacks.saved_hooks if hooks is None else hooks
        pack(variable, pack_hook, unpack_hook)
    return variable


cdef int save_value(Saved* slot, object value) except -1:
    put(slot, value, SAVED_VALUE)
    return 0


cdef int save_tensor(Saved* slot, object value, Node owner, unsigned modes) except -1:
    """Save a tensor, or what stands in its place. An output of `owner` must not keep it alive."""
    if not is_tensor(<PyObject*>value):
        put(slot, value, SAVED_VALUE if value is None else SAVED_INPUT)
    elif modes & PACKS_SAVED:
        put(slot, new_variable(<Tensor>value, owner, modes), SAVED_PACKED)
    else:
        check_savable(<Tensor>value)
        slot.version = (<Tensor>value).storage.version
        slot.output_nr = NO_HISTORY if (<Tensor>value).node is None else (<Tensor>value).node_output
        if (<Tensor>value).node is owner:
            put(slot, stand_in(<Tensor>value), SAVED_OUTPUT)
        else:
            put(slot, value, SAVED_INPUT)
    return 0


cdef int save_list(Saved* slot, object values, Node owner, unsigned modes) except -1:
    cdef tuple tensors = <tuple>values if type(values) is tuple else tuple(values)
    cdef Py_ssize_t i
    cdef tuple variables = PyTuple_New(len(tensors))
    for i in range(len(tensors)):
        set_item(variables, i, new_variable(tensors[i], owner, modes))
    put(slot, variables, SAVED_LIST)
    return 0


cdef int refuse_released(Node owner) except -1:
    raise RuntimeError(
        f"Trying to backward through the graph a second time: {name_of(owner)} needs saved tensors "
        "that have already been freed. Pass retain_graph=True to the earlier call of backward() "
        "or autograd.grad() to keep them."
    )


cdef int refuse_modified(Tensor tensor, uint64_t version, Node owner) except -1:
    reveal(tensor)
    origin = (
        "" if tensor.node is None
        else f", which is output {tensor.node_output} of {name_of(tensor.node)},"
    )
    raise RuntimeError(
        "one of the variables needed for gradient computation has been modified by an inplace "
        f"operation: [{tensor.dtype} {list(tensor.shape)}]{origin} is at version "
        f"{tensor.storage.version}; expected version {version} instead. {name_of(owner)} saved it. "
        "Hint: autograd.set_detect_anomaly(True) shows the forward call that made that node."
    )


cdef int check_lost_history(Node owner) except -1:
    """A saved input has lost its node. Unless it was truncated, a recorded gradient needs that."""
    cdef int i
    if thread_state().modes & UNRECORDED:
        return 0
    for i in range(owner.edge_count):
        unfold_behind(owner, i)
        target = <Node>borrowed(owner.edges[i].node)
        if target is not None and target.outputs[owner.edges[i].output_nr].cut:
            return 0
    raise RuntimeError(
        f"{name_of(owner)} saved a tensor that has since been detached in-place, so its gradient "
        "cannot be differentiated again. Use detach() rather than detach_()."
    )


cdef Tensor with_history(Tensor data, Node node, int nr):
    cdef Tensor tensor = stand_in(data)
    if node is not None:
        attach(tensor, node, nr)
    return tensor


cdef Tensor unpack_variable(SavedVariable variable, Node owner, bint needs_history):
    cdef ThreadState* state = thread_state()
    cdef unsigned untracked = state.modes & UNTRACKED
    cdef bint hooked = variable.unpack_hook is not None
    data = variable.data
    if hooked:
        state.modes &= ~UNTRACKED
        try:
            if variable.unpack_hook is checkpoint_unpack:
                data = recomputed.unpack(data)
            else:
                data = variable.unpack_hook(data)
        finally:
            state.modes |= untracked
        if not isinstance(data, Tensor):
            raise TypeError(
                "Output of saved tensor unpack_hook expected to be a Tensor but got result of "
                f"type {type(data).__name__}"
            )
        if not has_size(<Tensor>data, variable.shape):
            raise RuntimeError(
                f"an unpack hook gave {name_of(owner)} a tensor of shape {list(data.shape)} for "
                f"one that was saved with shape {list(variable.shape)}"
            )
    elif data is None:
        return None
    cdef Tensor tensor = <Tensor>data
    catch_up(tensor)
    if tensor.storage.version != variable.version:
        if not hooked or tensor.storage.serial == variable.serial:
            refuse_modified(tensor, variable.version, owner)
    if not needs_history and variable.unpack_hook is checkpoint_unpack:
        return tensor
    if variable.is_output:
        return with_history(tensor, owner, variable.output_nr)
    if hooked and (variable.source is not None or flags_of(tensor) & REQUIRES_GRAD):
        return with_history(tensor, variable.source, variable.output_nr)
    if not hooked and tensor.node is None and variable.output_nr != NO_HISTORY:
        check_lost_history(owner)
    return tensor


cdef Tensor peek(Saved* slot, Node owner):
    """The values of a saved tensor, perhaps without its history. None for a number."""
    if slot.kind == SAVED_PACKED:
        return unpack_variable(<SavedVariable>slot.value, owner, False)
    if slot.kind == RELEASED or slot.kind == NOT_SAVED:
        refuse_released(owner)
    if not is_tensor(slot.value):
        return None
    catch_up(<Tensor>slot.value)
    if (<Tensor>slot.value).storage.version != slot.version:
        refuse_modified(<Tensor>slot.value, slot.version, owner)
    return <Tensor>slot.value


cdef tuple unpack_list(tuple variables, Node owner):
    cdef Py_ssize_t i
    cdef tuple tensors = PyTuple_New(len(variables))
    for i in range(len(variables)):
        set_item(tensors, i, unpack_variable(<SavedVariable>variables[i], owner, True))
    return tensors


cdef object unpack(Saved* slot, Node owner):
    if slot.kind == SAVED_VALUE:
        return <object>slot.value
    if slot.kind == NOT_SAVED:
        return None
    if slot.kind == SAVED_LIST:
        variables = <tuple>slot.value  # A hook may release the slot.
        return unpack_list(variables, owner)
    if slot.kind == SAVED_PACKED:
        found = unpack_variable(<SavedVariable>slot.value, owner, True)
        return <object>slot.value if found is None else found
    cdef Tensor tensor = peek(slot, owner)
    if tensor is None:
        return <object>slot.value
    if slot.kind == SAVED_OUTPUT:
        return with_history(tensor, owner, slot.output_nr)
    if slot.kind == SAVED_INPUT and tensor.node is None and slot.output_nr != NO_HISTORY:
        check_lost_history(owner)
    return tensor


cdef object unpack_raw(Saved* slot, Node owner):
    """The slot as `SavedVariable` objects, on which hooks can be registered."""
    cdef SavedVariable variable = SavedVariable.__new__(SavedVariable)
    if slot.kind == RELEASED:
        refuse_released(owner)
    if slot.kind == SAVED_PACKED or slot.kind == SAVED_LIST:
        return <object>slot.value
    if slot.kind != NOT_SAVED and is_tensor(slot.value):
        variable.data = <object>slot.value
        variable.is_output = slot.kind == SAVED_OUTPUT
        variable.output_nr = slot.output_nr
        variable.version = slot.version
        variable.serial = (<Tensor>slot.value).storage.serial
        slot.kind = SAVED_PACKED
        store(&slot.value, variable)
    return variable
