"""An operator's tangent: from its entry's `result`, or else from the formulas of its gradients."""

from cpython.object cimport PyObject

from cygrad._backends.interface cimport COMPLEX64
from cygrad._core.autograd.engine cimport run_backward
from cygrad._core.autograd.flow cimport as_tuple, free_references, new_references
from cygrad._core.autograd.history cimport flags_of, node_of, output_of, refresh
from cygrad._core.autograd.node cimport Flow, describe_output, reserve, store
from cygrad._core.autograd.operator_node cimport OperatorNode, save_inputs, save_results
from cygrad._core.dispatch.modes cimport NO_GRAD, PACKS_SAVED, UNRECORDED, ThreadState, thread_state
from cygrad._core.dispatch.operator cimport MAX_PARAMETERS, TENSOR_LIST, choose_variant
from cygrad._core.tensor.dtypes cimport dtype_of
from cygrad._core.tensor.tensor cimport (
    BATCHED, REQUIRES_GRAD, Tensor, has_shape, is_differentiable, is_tensor,
)
from cygrad._core.transforms.levels cimport Level
from cygrad._core.transforms.tangents cimport (
    detach_tangents, dual_levels_in, set_tangent, tangent_of, write_tangent,
)

from cygrad._core.registry import ops
from cygrad._core.transforms import lending
from cygrad._core.transforms.tangents import inherit_carriers

cdef dict lent = lending.lent
cdef object note_uses = lending.note_uses


cdef list tangents_for(Operator op, tuple args, Level level):
    """For each edge of the operator, a tangent or None, or for a list a tuple of those."""
    found = []
    for i in range(op.edge_count):
        value = args[op.edge_sources[i]]
        if op.types[op.edge_sources[i]] == TENSOR_LIST:
            found.append(tuple([tangent_of(each, level) for each in value]))
        else:
            found.append(tangent_of(value, level) if is_tensor(<PyObject*>value) else None)
    return found


cdef inline bint is_constant(Operator op, int nr) noexcept:
    return nr < 32 and op.constant_results >> nr & 1


cdef list flat(object values):
    cdef list found = []
    for value in values:
        if type(value) is tuple:
            found += value
        else:
            found.append(value)
    return found


cdef bint holds_any(object values) except -1:
    for value in values:
        if holds_any(value) if type(value) is tuple else value is not None:
            return True
    return False


cdef object zero_filled(object tangent, object value):
    if type(tangent) is tuple:
        return tuple([zero_filled(each, item) for each, item in zip(tangent, value)])
    if tangent is not None or value is None:
        return tangent
    return ops.zeros_like(value) if is_tensor(<PyObject*>value) else 0


cdef object call_overload = None


cdef object call_again(Operator op, list args):
    global call_overload
    if call_overload is None:  # `binding` imports `dispatch`, which imports this module.
        from cygrad._core.dispatch.binding import call_overload
    if op.mutates:
        args[0] = ops.clone(ops._batched_like(args[0], flat(args)))
    return call_overload(op, args)


cdef object push_tangents(Operator op, tuple args, list tangents, object results, int dtype):
    """The tangents of the results, laid out as they are. None stands for zero."""
    cdef int i
    rule = op.declaration.tangent
    if not holds_any(tangents):
        return None
    if rule is None and op.kernel is None and dtype < COMPLEX64:
        return from_pointwise_gradients(op, args, tangents, results, dtype)
    if rule is None:
        return by_transposing(op, args, flat(tangents), results, dtype)
    if rule == "multilinear":
        total = None
        for i in range(op.edge_count):
            if tangents[i] is not None:
                changed = list(args)
                changed[op.edge_sources[i]] = tangents[i]
                term = call_again(op, changed)
                total = term if total is None else total + term
        return total
    filled = [zero_filled(tangents[i], args[op.edge_sources[i]]) for i in range(op.edge_count)]
    if rule != "linear":
        return rule(*args, *filled, results)
    changed = list(args)
    for i in range(op.edge_count):
        changed[op.edge_sources[i]] = filled[i]
    return call_again(op, changed)


cdef OperatorNode probe(Operator op, tuple args, list tangents, object results, int dtype):
    """A node outside the graph, which has saved what the edges with tangents need."""
    cdef PyObject* pointers[MAX_PARAMETERS]
    cdef OperatorNode node = <OperatorNode>op.make_node()
    cdef Tensor result
    cdef int i
    for i in range(op.count):
        pointers[i] = <PyObject*>args[i]
    node.op = <PyObject*>op
    node.variant = choose_variant(op, pointers)
    node.dtype = dtype
    node.saved_count = op.field_count
    listed = [results] if is_tensor(<PyObject*>results) else results
    reserve(node, len(tangents), len(listed))
    for i, result in enumerate(listed):
        if is_differentiable(result):
            describe_output(node, i, &result.array, result.storage.device)
    for i in range(len(tangents)):
        if tangents[i] is not None:
            node.live_edges |= 1 << min(i, op.edge_count - 1)
    save_inputs(node, pointers, None, 0)
    save_results(node, results, 0)
    return node


cdef tuple run_node(OperatorNode node, list grads, bytes wanted, bint plain):
    cdef Flow flow
    cdef int i, total = len(grads) + len(wanted)
    flow.grads = new_references(total)
    flow.results = flow.grads + len(grads)
    flow.wanted = wanted
    flow.result_count = len(wanted)
    flow.plain = plain
    try:
        for i in range(len(grads)):
            store(&flow.grads[i], grads[i])
        node.apply(&flow)
        return as_tuple(flow.results, flow.result_count)
    finally:
        free_references(flow.grads, total)


cdef Tensor from_pointwise_gradients(
    Operator op, tuple args, list tangents, Tensor result, int dtype
):
    """For real numbers, a pointwise gradient formula turns tangents into tangents too."""
    cdef OperatorNode node = probe(op, args, tangents, result, dtype)
    cdef unsigned flags = 0
    cdef Tensor tangent
    cdef int i, count = len(tangents)
    involved = [each for each in (*args, *tangents, result) if is_tensor(<PyObject*>each)]
    for each in involved:
        flags |= flags_of(<Tensor>each)
    cdef bint plain = not (
        flags & BATCHED or flags & REQUIRES_GRAD and not thread_state().modes & UNRECORDED
        or dual_levels_in(involved)
    )
    total = None
    for i in range(count):
        tangent = tangents[i]
        if tangent is None:
            continue
        if tangent.array.dtype != dtype or tangent.storage.device is not result.storage.device:
            tangent = ops._to_copy(tangent, dtype_of(dtype), result.device)
        if plain and not has_shape(&tangent.array, result.array.ndim, result.array.shape):
            tangent = ops.expand(tangent, result.shape)
        term = run_node(node, [tangent], bytes([j == i for j in range(count)]), plain)[i]
        total = term if total is None else ops.add(total, term)
    return total


cdef object by_transposing(Operator op, tuple args, list tangents, object results, int dtype):
    """The gradients are linear in the incoming gradient, and their adjoint is the tangent."""
    cdef ThreadState* state = thread_state()
    cdef unsigned modes = state.modes
    cdef OperatorNode node = probe(op, args, tangents, results, dtype)
    cdef Tensor grad
    cdef list roots = [], seeds = [], dummies = []
    for nr, result in enumerate([results] if is_tensor(<PyObject*>results) else results):
        constant = not is_differentiable(<Tensor>result) or is_constant(op, nr)
        dummies.append(None if constant else ops.zeros(
            result.shape, dtype=result.dtype, device=result.device, requires_grad=True
        ))
    edges = [(node_of(<Tensor>each), 0) for each in dummies if each is not None]
    state.modes &= ~(NO_GRAD | PACKS_SAVED)
    try:
        grads = run_node(node, dummies, bytes([each is not None for each in tangents]), False)
        for grad, tangent in zip(grads, tangents):
            if grad is not None and tangent is not None and (refresh(grad) or node_of(grad)):
                roots.append((node_of(grad), output_of(grad)))
                # A formula may leave it to the engine to undo broadcasting and promotion.
                seeds.append(tangent.to(grad.device).expand(grad.shape))
    finally:
        state.modes = modes
    found = run_backward(roots, seeds, edges, False, True, not modes & UNRECORDED) if roots else ()
    for each in dummies:
        if each is not None:
            (<Tensor>each).flags &= ~REQUIRES_GRAD
    if op.kernel is not None and all([each is None for each in found]) and any([
        each is not None and each.numel() for each in grads
    ]):
        raise NotImplementedError(
            f"Trying to use forward AD with {op.name}, whose gradient does not lead to a tangent; "
            "give its entry a 'result' formula"
        )
    remaining = iter(found)
    pushed = [None if each is None else next(remaining, None) for each in dummies]
    return pushed[0] if is_tensor(<PyObject*>results) else pushed


cdef bint shares_memory(object tensor, object others) except -1:
    for other in others if is_tensor(<PyObject*>tensor) else ():
        if is_tensor(<PyObject*>other) and (<Tensor>other).storage is (<Tensor>tensor).storage:
            return True
    return False


cdef int give_tangents(Operator op, tuple args, object results, int dtype) except -1:
    cdef ThreadState* state = thread_state()
    cdef unsigned hidden_from = state.hidden_from
    cdef Level level
    if op.is_view:
        if (<Tensor>args[0])._hooks is not None:
            for view in (results,) if is_tensor(<PyObject*>results) else results:
                inherit_carriers(view, args[0])
    elif lent:
        note_uses(args, None)
    try:
        for level in dual_levels_in(args):
            state.hidden_from = level.id
            given = tangents_for(op, args, level)
            pushed = push_tangents(op, args, given, results, dtype)
            if pushed is None:
                continue
            if is_tensor(<PyObject*>results):
                pairs = ((results, pushed),)
            else:
                pairs = zip(results, (pushed,) if is_tensor(<PyObject*>pushed) else pushed)
            for result, tangent in pairs:
                if tangent is not None and is_differentiable(<Tensor>result):
                    if shares_memory(tangent, given) and not shares_memory(result, args):
                        tangent = ops.clone(tangent)  # As of `x + 1`; a user may write to it.
                    set_tangent(result, level, tangent)
    finally:
        state.hidden_from = hidden_from
    return 0


cdef list tangents_before_write(Operator op, tuple arguments):
    """The tangent of the written value at each level; the operator's result is not known yet."""
    cdef ThreadState* state = thread_state()
    cdef unsigned hidden_from = state.hidden_from
    cdef Level level
    found = []
    if lent:
        note_uses(arguments, arguments[0])
    try:
        for level in dual_levels_in(arguments):
            state.hidden_from = level.id
            tangents = tangents_for(op, arguments, level)
            found.append((level, push_tangents(op, arguments, tangents, arguments[0], 0)))
    finally:
        state.hidden_from = hidden_from
    return found


cdef int write_tangents(Tensor target, list tangents) except -1:
    cdef ThreadState* state = thread_state()
    cdef unsigned hidden_from = state.hidden_from
    cdef Level level
    detach_tangents(target)
    try:
        for level, tangent in tangents:
            state.hidden_from = level.id
            # With no tangent for the new value, the old one must still go.
            write_tangent(target, level, ops.zeros_like(target) if tangent is None else tangent)
    finally:
        state.hidden_from = hidden_from
    return 0
