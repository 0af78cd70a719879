"""The node of a user's `autograd.Function`, and how its results join the graph."""

cimport cython
from cpython.object cimport PyObject, PyTypeObject
from cpython.tuple cimport PyTuple_GET_ITEM

from cygrad._core.autograd.history cimport (
    attach, flags_of, forget_history, link, make_view, refresh, set_history,
)
from cygrad._core.autograd.node cimport (
    NOT_SAVED, Flow, Node, Output, Saved, borrowed, describe_output, name_of, reserve, store,
)
from cygrad._core.autograd.saved cimport save_list, save_tensor, unpack, unpack_raw
from cygrad._core.autograd.writes cimport check_rewritable, rebase, spread_volatile
from cygrad._core.dispatch cimport modes as switches, watch
from cygrad._core.dispatch.modes cimport (
    INFERENCE, NO_GRAD, UNRECORDED, UNTRACKED, ThreadState, thread_state,
)
from cygrad._core.tensor.devices cimport device as Device
from cygrad._core.tensor.layout cimport fill
from cygrad._core.tensor.tensor cimport (
    DUAL, IN_FUNCTION, IN_NO_GRAD, REQUIRES_GRAD, TRANSFORMED, VOLATILE, Tensor, alias, allocate,
    is_differentiable, is_tensor,
)
from cygrad._core.transforms.levels cimport levels_in

from cygrad._core.transforms.lending import note_uses
from cygrad._core.transforms.tangents import inherit_carriers


cdef extern from "../autograd/classes.h":
    object plain_class_attribute(object cls, object name)
    object call_with_first(object function, object first, tuple rest)
    object instantiate(object cls, PyTypeObject* base)


cdef enum:
    FEW_ARGUMENTS = 6

# Every short tuple of bools. The bits of its place, below a leading one, are its items.
cdef tuple bool_tuples = tuple([
    tuple([digit == "1" for digit in reversed(f"{bits:b}"[1:])])
    for bits in range(2 << FEW_ARGUMENTS)
])
cdef object plain_metaclass = None


def set_plain_metaclass(type metaclass not None):
    """Name a metaclass that adds nothing to the way its classes' attributes are found."""
    global plain_metaclass
    plain_metaclass = metaclass


cdef inline object attribute(object cls, str name):
    """`getattr` of a class. Each call of a function reads eight, and any may have been changed."""
    if type(cls) is plain_metaclass or type(cls) is type:
        return plain_class_attribute(cls, name)
    return getattr(cls, name)


cdef inline object function_of(FunctionNode node):
    return attribute(type(node), "_forward_cls")


@cython.binding(False)
cdef class FunctionNode(Node):
    """FunctionNode()\n--\n
    The `ctx` of a custom function, and the `grad_fn` of its results.

    `needs_input_grad` has a bool for each argument. `to_save`, `saved_for_forward`,
    `dirty_tensors`, `non_differentiable` and `materialize_grads` hold what the methods of
    `FunctionCtx` were given.
    """

    cdef Saved tensors
    cdef bint saved_alone  # `tensors` holds one, and no list.
    cdef tuple is_tensor_input
    cdef list constant_outputs
    cdef bint recorded, in_forward, was_read_and_cleared
    cdef public object needs_input_grad
    cdef public object to_save, saved_for_forward, dirty_tensors, non_differentiable
    cdef public bint materialize_grads, _materialize_non_diff_grads

    def __cinit__(self):
        self.saved = &self.tensors
        self.saved_count = 1
        self.materialize_grads = self._materialize_non_diff_grads = self.runs_without_grads = True

    def __init__(self):
        pass

    @property
    def saved_tensors(self):
        """What `save_for_backward` was given, or in `jvp` what `save_for_forward` was."""
        if self.saved_for_forward is not None:
            return self.saved_for_forward
        if self.tensors.kind == NOT_SAVED:
            return ()
        if self.was_read_and_cleared:
            raise RuntimeError(
                f"the saved_tensors of {name_of(self)} can only be accessed once, because its "
                "Function sets clear_saved_tensors_on_access"
            )
        tensors = unpack(&self.tensors, self)
        if option(self, "clear_saved_tensors_on_access"):
            self.was_read_and_cleared = True
            self.release_variables()
        return (tensors,) if self.saved_alone else tensors

    def save_for_backward(self, *tensors):
        """Keep tensors for `backward`, which reads them from `saved_tensors`.

        Unlike attributes, they are checked for later writes, and freed with the graph.
        """
        self.to_save = tensors

    @property
    def _raw_saved_tensors(self):
        if self.tensors.kind == NOT_SAVED:
            return ()
        variables = unpack_raw(&self.tensors, self)
        return (variables,) if self.saved_alone else variables

    def _run_backward(self, *grads):
        return backward_of(function_of(self))(self, *grads)

    def _release(self):
        self.release_variables()

    def _check_dirty(self, Tensor tensor not None):
        if self.recorded and self.in_forward and is_differentiable(tensor):
            check_rewritable(tensor)

    def _input_stand_ins(self):
        """For each input that has a gradient, a tensor with its shape and its history."""
        cdef Output* output
        cdef Tensor tensor
        cdef int i
        found = []
        for i in range(self.edge_count):
            if self.edges[i].node != NULL:
                output = &(<Node>self.edges[i].node).outputs[self.edges[i].output_nr]
                tensor = allocate(<Device>output.device, output.dtype, output.ndim, output.shape)
                attach(tensor, <Node>self.edges[i].node, self.edges[i].output_nr)
                found.append(tensor)
        return found

    cdef int apply(self, Flow* flow) except -1:
        cdef ThreadState* state = thread_state()
        cdef unsigned modes = state.modes
        cdef int i
        cdef list grads = None
        function = function_of(self)
        cdef bint boxed = attribute(function, "boxed_grads_call")
        if boxed or self.output_count != 1:
            grads = [incoming(self, flow, i) for i in range(self.output_count)]
        grad = incoming(self, flow, 0) if grads is None else None
        state.modes &= ~UNTRACKED
        try:
            if grads is None:
                results = backward_of(function)(self, grad)
            elif boxed:
                # The list is to hold the only references, so that `backward` can free them.
                for i in range(self.output_count if self._hooks is None else 0):
                    store(&flow.grads[i], None)
                results = backward_of(function)(self, grads)
            else:
                results = backward_of(function)(self, *grads)
        finally:
            state.modes = modes
        if len(self.is_tensor_input) == 1 and is_tensor(<PyObject*>results):
            hand_on_one(self, flow, 0, 0, results)
            return 0
        return hand_on(self, flow, results if isinstance(results, tuple) else (results,))


def backward(ctx, *grad_outputs):
    """Turn the gradients of the results into those of the arguments."""
    raise NotImplementedError(
        "You must implement either the backward or vjp method for your custom Function to use it "
        "with backward mode AD."
    )


cdef object no_backward = backward


cdef object backward_of(object function):
    """Its `backward`, or its other name `vjp`."""
    vjp, own = attribute(function, "vjp"), attribute(function, "backward")
    if vjp is no_backward:
        return own
    if own is not no_backward:
        raise RuntimeError(
            "Implementing both 'backward' and 'vjp' for a custom Function is not allowed. You "
            "should only implement one of them."
        )
    return vjp


cdef bint option(FunctionNode node, str name) except -1:
    return bool(attribute(function_of(node), name))


cdef object incoming(FunctionNode node, Flow* flow, int nr):
    cdef Output* output = &node.outputs[nr]
    if flow.grads[nr] != NULL or output.device == NULL or not node.materialize_grads:
        return borrowed(flow.grads[nr])
    if not node._materialize_non_diff_grads and nr in (node.constant_outputs or ()):
        return None
    cdef Tensor zeros = allocate(<Device>output.device, output.dtype, output.ndim, output.shape)
    fill(zeros, 0)
    return zeros


cdef int hand_on(FunctionNode node, Flow* flow, object results) except -1:
    cdef int i, position = 0, count = len(node.is_tensor_input)
    if len(results) < count or len(results) > count and (
        any([each is not None for each in results[count:]])
    ):
        raise RuntimeError(
            f"function {name_of(node)} returned an incorrect number of gradients (expected "
            f"{count}, got {len(results)})"
        )
    for i in range(count):
        position += hand_on_one(node, flow, i, position, results[i])
    return 0


cdef int hand_on_one(FunctionNode node, Flow* flow, int nr, int position, object grad) except -1:
    """Take the gradient of argument `nr`, and return how many edges that argument has."""
    if node.is_tensor_input[nr] is False:
        if grad is not None:
            raise RuntimeError(
                f"function {name_of(node)} returned a gradient different than None at "
                f"position {nr + 1}, but the corresponding forward input was not a Variable"
            )
        return 0
    if grad is not None and not is_tensor(<PyObject*>grad):
        raise RuntimeError(
            f"function {name_of(node)} returned {type(grad).__name__} as gradient {nr}, "
            "where a Tensor or None was expected"
        )
    if flow.wanted[position]:
        store(&flow.results[position], grad)
    return 1


def setup_context(ctx, inputs, output):
    """Fill in `ctx` after a `forward` that does not take it."""
    raise NotImplementedError("setup_context is not implemented.")


cdef object no_setup = setup_context


def apply(cls, *args, **kwargs):
    """Run `forward`, and record it."""
    if kwargs or switches.batching_was_used and is_batching(args) or (
        attribute(cls, "setup_context") is not no_setup
    ):
        return cls._apply_in_general(args, kwargs)
    node = instantiate(attribute(cls, "_backward_cls"), <PyTypeObject*>FunctionNode)
    return run_forward(<FunctionNode?>node, attribute(cls, "forward"), None, args)


apply.__qualname__ = "Function.apply"


cdef bint is_batching(tuple args) except -1:
    return bool(switches.callbacks.levels or levels_in(args))


def run_function(FunctionNode node not None, forward, setup_context, tuple args not None):
    """Call `forward` with nothing recorded, and make `node` the history of what it returns."""
    return run_forward(node, forward, setup_context, args)


cdef list tensors_among(tuple args):
    return [each for each in args if is_tensor(<PyObject*>each)]


cdef inline bint needs_grad(PyObject* arg) noexcept:
    return is_tensor(arg) and flags_of(<Tensor>arg) & REQUIRES_GRAD != 0


cdef int describe_arguments(FunctionNode node, tuple args) except -1:
    cdef unsigned tensors = 1, trained = 1
    cdef Py_ssize_t i
    if len(args) > FEW_ARGUMENTS:
        node.is_tensor_input = tuple([is_tensor(<PyObject*>each) for each in args])
        node.needs_input_grad = tuple([needs_grad(<PyObject*>each) for each in args])
        return 0
    for i in reversed(range(len(args))):
        tensors = tensors << 1 | is_tensor(PyTuple_GET_ITEM(args, i))
        trained = trained << 1 | (tensors & 1 and needs_grad(PyTuple_GET_ITEM(args, i)))
    node.is_tensor_input, node.needs_input_grad = bool_tuples[tensors], bool_tuples[trained]
    return 0


cdef object run_forward(FunctionNode node, forward, setup_context, tuple args):
    cdef ThreadState* state = thread_state()
    cdef unsigned modes = state.modes, flags = 0, hidden_from = state.hidden_from
    cdef int count = 0
    if node.is_tensor_input is not None:
        raise RuntimeError("a context serves one call of a function")
    if watch.on:
        _span = watch.watcher.function(node, args)
    node.is_tensor_input = ()  # It is taken.
    for each in args:
        if is_tensor(<PyObject*>each):
            if not modes & UNRECORDED:
                refresh(<Tensor>each)
            flags |= flags_of(<Tensor>each)
            count += 1
    describe_arguments(node, args)
    node.recorded = flags & REQUIRES_GRAD and not flags & VOLATILE and not modes & UNRECORDED
    if node.recorded:
        reserve(node, count, 0)
        count = 0
        for each in args:
            if is_tensor(<PyObject*>each):
                link(node, count, <Tensor>each)
                count += 1

    pending = None
    if flags & DUAL and not modes & (UNTRACKED | INFERENCE):
        note_uses(tensors_among(args), None)
        pending = node._collect_tangents(args)
    if flags & TRANSFORMED:
        node.batches = {}
    state.modes = modes & ~UNTRACKED | NO_GRAD
    state.hidden_from = 1
    node.in_forward = True
    try:
        if setup_context is None:
            returned = call_with_first(forward, node, args)
        else:
            returned = forward(*args)
            setup_context(node, args, returned)
    finally:
        state.modes = state.modes & ~UNRECORDED | modes & UNRECORDED
        state.hidden_from = hidden_from
        node.in_forward = False

    try:
        if pending is None and is_plain_result(node, returned, args):
            reserve(node, 0, 1)
            set_history(<Tensor>returned, node, 0)
            if node.to_save is not None:
                save(node, tensors_in(node.to_save, "save_for_backward"), modes)
            return returned
        outputs = list(returned) if isinstance(returned, tuple) else [returned]
        adopt_outputs(node, tensors_among(args), outputs, pending, flags, modes)
    finally:
        node.to_save = node.saved_for_forward = None
        node.dirty_tensors = node.non_differentiable = None
    return tuple(outputs) if isinstance(returned, tuple) else outputs[0]


cdef int save(FunctionNode node, tuple tensors, unsigned modes) except -1:
    node.saved_alone = len(tensors) == 1 and tensors[0] is not None
    if node.saved_alone:
        return save_tensor(&node.tensors, tensors[0], node, modes)
    return save_list(&node.tensors, tensors, node, modes)


cdef bint is_plain_result(FunctionNode node, object returned, tuple args) noexcept:
    """The usual case: one new tensor, which `adopt_outputs` would only give its history."""
    if not (
        node.recorded and node.dirty_tensors is None and node.non_differentiable is None
        and is_tensor(<PyObject*>returned) and is_differentiable(<Tensor>returned)
        and (<Tensor>returned).flags == 0 and (<Tensor>returned).base is None
    ):
        return False
    for each in args:
        if each is returned:
            return False
    return True


cdef dict positions_of(list items):
    """The address of each item, and where it first stands."""
    cdef Py_ssize_t i
    return {<size_t><PyObject*>items[i]: i for i in reversed(range(len(items)))}


cdef inline int position_in(dict positions, object item) except -2:
    return positions.get(<size_t><PyObject*>item, -1) if positions else -1


cdef tuple tensors_in(object given, str method):
    cdef tuple items = <tuple>given if type(given) is tuple else tuple(given or ())
    cdef Py_ssize_t position
    for position, item in enumerate(items):
        if not is_tensor(<PyObject*>item) and (item is not None or method != "save_for_backward"):
            raise (TypeError if method == "save_for_backward" else RuntimeError)(
                f"{method} takes only tensors, but argument {position} is of type "
                f"{type(item).__name__}"
            )
    return items


cdef int adopt_outputs(
    FunctionNode node, list inputs, list outputs, object pending, unsigned flags, unsigned modes
) except -1:
    cdef Tensor tensor
    cdef int nr
    dirty = list(tensors_in(node.dirty_tensors, "mark_dirty"))
    constants = list(tensors_in(node.non_differentiable, "mark_non_differentiable"))
    to_save = tensors_in(node.to_save if node.recorded else None, "save_for_backward")
    returned = list(outputs)
    in_inputs, in_dirty = positions_of(inputs), positions_of(dirty)
    in_outputs, in_constants = positions_of(returned), positions_of(constants)
    cdef dict written = {}
    for tensor in dirty:
        tensor.storage.version += 1
        if node.recorded and position_in(in_outputs, tensor) < 0:
            raise RuntimeError(
                "Some elements marked as dirty during the forward method were not returned as "
                "output. The inputs that are modified inplace must all be outputs of the Function."
            )
    if node.recorded:
        reserve(node, 0, len(outputs))
    for nr in range(len(outputs)):
        if not is_tensor(<PyObject*>outputs[nr]):
            continue
        tensor = <Tensor>outputs[nr]
        differentiable = (
            node.recorded and is_differentiable(tensor) and position_in(in_constants, tensor) < 0
        )
        if node.recorded:
            describe_output(node, nr, &tensor.array, tensor.storage.device)
        position = position_in(in_inputs, tensor)
        is_dirty = position_in(in_dirty, tensor) >= 0
        first = position_in(in_outputs, tensor)
        if node.recorded and not differentiable:
            node.constant_outputs = node.constant_outputs or []
            node.constant_outputs.append(nr)
        if first < nr and (is_dirty or position < 0):
            # One tensor that is returned again stays one, and its gradient comes at the last place.
            outputs[nr] = outputs[first]
            if differentiable:
                set_history(<Tensor>outputs[nr], node, nr)
        elif not is_dirty:
            outputs[nr] = adopt(node, nr, tensor, position >= 0, differentiable)
            (<Tensor>outputs[nr]).flags |= flags & VOLATILE
        elif differentiable:
            written[id(tensor)] = adopt_dirty(node, nr, tensor, position)
        elif node.recorded and flags_of(tensor) & REQUIRES_GRAD:
            if tensor.base is not None:
                raise RuntimeError("a dirty view that requires grad cannot be non-differentiable")
            forget_history(tensor)
        elif flags & VOLATILE and not modes & UNRECORDED:
            spread_volatile(tensor)
    if pending:
        node._push_tangents(pending, returned, outputs, dirty, constants)
    if node.recorded and node.to_save is not None:
        if written:
            to_save = tuple([written.get(id(each), each) for each in to_save])
        save(node, to_save, modes)
    return 0


cdef Tensor adopt(FunctionNode node, int nr, Tensor tensor, bint is_input, bint differentiable):
    cdef Tensor source = tensor
    if not differentiable and flags_of(tensor) & REQUIRES_GRAD:
        # A view that was made while nothing was recorded has no history, and keeps its rules.
        if node.recorded or is_input or tensor.base is None or tensor.flags & REQUIRES_GRAD:
            return alias(tensor)
    # A tensor that has a place in the graph keeps it, and the result is a view of it.
    if is_input or tensor.flags & (REQUIRES_GRAD | DUAL):
        tensor = alias(source)
        # Only what `forward` itself recorded is out of every other graph's reach.
        if (
            is_input or source.node is None or source.base is not None
            or not node.sequence_nr < source.node.sequence_nr
        ):
            make_view(tensor, source, IN_NO_GRAD)
            inherit_carriers(tensor, source)
    if differentiable:
        set_history(tensor, node, nr)
        if tensor.base is not None:
            tensor.origin = IN_FUNCTION
            tensor.base_version = tensor.storage.version
    return tensor


cdef Tensor adopt_dirty(FunctionNode node, int nr, Tensor tensor, int position):
    check_rewritable(tensor)
    if tensor.base is not None and position < 0:
        raise RuntimeError("mark_dirty takes a view only if it is an input of the Function")
    if tensor.base is not None and node.output_count > 1:
        raise RuntimeError(
            "If your Function modifies inplace an input that is a view of another Tensor, your "
            "Function cannot return more than one Tensor. Clone the input first."
        )
    return rebase(tensor, node, nr, position)
