"""A tensor's place in the graph, and how views keep theirs when their base is written."""

from cpython.object cimport PyObject

from cygrad._core.autograd cimport node as nodes
from cygrad._core.autograd.accumulate cimport accumulator_of
from cygrad._core.autograd.node cimport (
    GATE, TAPE, cut_output, describe_output, leave_output, name_of, set_edge, use_output,
)
from cygrad._core.autograd.tape cimport Gate, Tape, unfold_behind
from cygrad._core.dispatch.modes cimport UNRECORDED, ThreadState, thread_state
from cygrad._core.tensor.geometry cimport geometry_of
from cygrad._core.tensor.tensor cimport (
    IN_FUNCTION, IN_INFERENCE, IN_NO_GRAD, ONE_OF_MANY, ORDINARY, is_differentiable,
)

from cygrad._core.autograd.hooks import hooks_of
from cygrad._core.registry import ops


cdef inline bint is_trained_leaf(Tensor tensor) noexcept:
    return tensor.node is None and tensor.flags & REQUIRES_GRAD


cdef void make_view(Tensor view, Tensor source, ViewOrigin origin) noexcept:
    # A view that was made a leaf is the base of its own views: its base knows of no gradient.
    if source.base is None or is_trained_leaf(source) or source.base.storage is not source.storage:
        view.base = source
    else:
        view.base = source.base
        if origin == ORDINARY:
            origin = source.origin
    view.origin = origin
    view.base_version = view.storage.version


cdef int refuse_view(Tensor view, bint direct) except -1:
    """Explain why this view's history cannot be rewritten."""
    change = (
        "is being modified inplace" if direct
        else "its base or another view of its base has been modified inplace"
    )
    if view.origin == IN_NO_GRAD or view.origin == IN_INFERENCE:
        mode = "no_grad" if view.origin == IN_NO_GRAD else "inference"
        raise RuntimeError(
            f"A view was created in {mode} mode and {change} with grad mode enabled. Make the "
            "view and the write in the same mode, so that it is clear whether to record the write."
        )
    subject = "This tensor"
    if view.node is not None:
        reveal(view)
        subject = f"Output {view.node_output} of {name_of(view.node)}"
    if view.origin == ONE_OF_MANY:
        cause = "This view is the output of a function that returns multiple views"
    else:
        assert view.origin == IN_FUNCTION
        cause = "This view was created inside a custom Function, whose backward would be bypassed"
    raise RuntimeError(
        f"{subject} is a view and {change}. {cause}. Clone the view, or write out of place."
    )


cdef int refresh_view(Tensor view) except -1:
    cdef Tensor base = view.base, fresh
    cdef ThreadState* state = thread_state()
    cdef unsigned modes = state.modes, hidden_from = state.hidden_from
    if base.storage is not view.storage:  # One of them was given other data.
        view.base = None
        return 0
    if is_trained_leaf(view) and view.origin == ORDINARY and base.node is not None:
        raise RuntimeError(
            "a leaf Variable that requires grad is a view, and its base has been used in a "
            "recorded in-place operation. Write under no_grad, or clone() the view first."
        )
    if is_trained_leaf(view) or not is_differentiable(view):
        pass
    elif not base.flags & REQUIRES_GRAD and (view.node is None or view.origin != IN_FUNCTION):
        forget_history(view)
    elif view.origin != ORDINARY:
        refuse_view(view, False)
    elif base.node is not None or view.node is None:
        # A leaf's history never changes, so its views can keep theirs.
        state.modes &= ~UNRECORDED
        state.hidden_from = 1
        try:
            fresh = ops._strided_view(base, geometry_of(view))
        finally:
            state.modes = modes
            state.hidden_from = hidden_from
        take_history(view, fresh)
    view.base_version = view.storage.version
    return 0


cdef Node node_of(Tensor tensor):
    """Where the tensor's gradient goes, if anywhere. A view must be fresh."""
    if is_tape(tensor.node):
        return (<Tape>tensor.node).gate(tensor.node_output, False) or tensor.node
    if tensor.node is not None:
        return tensor.node
    return accumulator_of(tensor) if tensor.flags & REQUIRES_GRAD else None


cdef int link(Node node, int position, Tensor tensor) except -1:
    """Point an edge at a fresh tensor, and say whether it has a gradient."""
    cdef Node target
    if is_tape(tensor.node):
        target = node_of(tensor)
        set_edge(node, position, target, output_of(tensor))
    elif tensor.node is not None:
        set_edge(node, position, tensor.node, tensor.node_output)
    elif tensor.flags & REQUIRES_GRAD:
        set_edge(node, position, accumulator_of(tensor), 0)
    else:
        return False
    return True


cdef int attach(Tensor tensor, Node node, int nr) except -1:
    """Make a tensor that has no history stand for an output that is already described."""
    use_output(node, nr)
    tensor.node = node
    tensor.node_output = nr
    tensor.flags |= REQUIRES_GRAD
    return 0


cdef int reveal(Tensor tensor) except -1:
    """Give the tensor an ordinary node, if it has a tape or a gate."""
    cdef Node node = tensor.node
    if node is None or not node.role:
        return 0
    if node.role == TAPE:
        return (<Tape>node).unfold()
    if (<Gate>node).tape is not None:
        (<Gate>node).tape.unfold()
    return attach(tensor, <Node>node.edges[0].node, node.edges[0].output_nr)


cdef inline void let_go(Node node, int nr) noexcept:
    if node.role == TAPE:
        (<Tape>node).leave(nr)
    else:
        leave_output(node, nr)


cdef int take_history(Tensor tensor, Tensor source) except -1:
    """As `set_history`, from a new result that has the same shape and is about to be dropped."""
    cdef Node before = tensor.node
    cdef int before_nr = tensor.node_output
    if not is_tape(source.node) or tensor._hooks is not None:
        reveal(source)
        return set_history(tensor, source.node, source.node_output)
    (<Tape>source.node).hand_over(source.node_output, <PyObject*>tensor)
    attach(tensor, source.node, source.node_output)
    source.node = None
    if before is not None:
        let_go(before, before_nr)
    return 0


cdef int set_history(Tensor tensor, Node node, int nr) except -1:
    """Make the tensor an output of `node`. Hooks stay with the old value; `retain_grad` moves."""
    cdef Node before = tensor.node
    cdef int before_nr = tensor.node_output
    describe_output(node, nr, &tensor.array, tensor.storage.device)
    attach(tensor, node, nr)
    if tensor.batch is not None:
        node.batches = node.batches or {}
        node.batches[nr] = tensor.batch
    if before is not None:
        if tensor._hooks is not None and tensor._hooks.retains_grad:
            retainer = hooks_of(before).retainers.pop(before_nr, None)
            if retainer is not None:
                hooks_of(node).retainers[nr] = retainer
        let_go(before, before_nr)
    return 0


cdef int forget_history(Tensor tensor) except -1:
    cdef Node before = tensor.node
    cdef int nr = tensor.node_output
    tensor.node = None
    tensor.node_output = 0
    tensor.flags &= ~REQUIRES_GRAD
    if before is not None:
        if tensor._hooks is not None and tensor._hooks.retains_grad:
            hooks_of(before).retainers.pop(nr, None)
            tensor._hooks.retains_grad = False
        let_go(before, nr)
    return 0


def truncate(Tensor tensor not None):
    """Cut the recorded graph at `tensor`, and free what only it kept alive.

    Gradients of results that were computed from it stop there, and it becomes a constant. Other
    outputs of the same operator, and paths that do not pass through it, keep their history. A leaf
    has nothing behind it, and is left as it is.
    """
    if tensor.origin == ORDINARY:
        refresh(tensor)
    reveal(tensor)
    cdef Node node = tensor.node
    cdef int nr = tensor.node_output
    if node is None:
        return
    forget_history(tensor)
    tensor.base = None
    if node.edge_count:
        cut_output(node, nr)


def gradient_edge(Tensor tensor not None):
    """The node that receives the tensor's gradient, and which of its outputs the tensor is."""
    refresh(tensor)
    reveal(tensor)
    node = node_of(tensor)
    if node is None:
        raise RuntimeError(
            "It is not possible to get the gradient edge for a Tensor that does not require "
            "gradients"
        )
    return node, tensor.node_output


def hidden_edge(Tensor tensor not None):
    """As `gradient_edge`, but it may be a gate, which users must not see. None for a constant."""
    refresh(tensor)
    node = node_of(tensor)
    return None if node is None else (node, output_of(tensor))


def has_edge(Tensor tensor not None, tuple edge):
    """Whether an earlier result of `hidden_edge` still holds."""
    cdef Node node = None if edge is None else <Node?>edge[0]
    if node is not None and node.role == GATE:
        if (<Gate>node).tape is not None:
            (<Gate>node).tape.unfold()
        node = <Node>node.edges[0].node
    refresh(tensor)
    reveal(tensor)
    return node_of(tensor) is node


def copy_history(Tensor target not None, Tensor source not None):
    """Record a write that reached the memory of `target` through `source`, which shares it."""
    version = target.storage.version
    ops.copy_(target, source)
    # No value has changed, so what was saved since the real write is still good.
    target.storage.version = version
    target.base_version = version - 1


def bump_version(Tensor tensor not None):
    """Note a write that was made behind cygrad's back."""
    tensor.storage.version += 1


nodes.reveal_edge = unfold_behind
