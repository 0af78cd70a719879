"""Running a node so that a zero gradient stays zero through an infinite or NaN derivative.

Only results that are NaN are replaced. All others keep their dependence on a gradient that happens
to be zero, which higher derivatives need.
"""

from cpython.object cimport PyObject

from cygrad._backends.interface cimport Array
from cygrad._core.autograd.flow cimport as_tuple, free_references, new_references
from cygrad._core.autograd.node cimport (
    NOT_SAVED, RELEASED, SAVED_VALUE, Output, describe_output, reserve, store,
)
from cygrad._core.autograd.operator_node cimport OperatorNode
from cygrad._core.autograd.saved cimport save_value, unpack
from cygrad._core.dispatch.modes cimport STRONG_ZEROS, ThreadState, thread_state
from cygrad._core.dispatch.operator cimport Operator
from cygrad._core.tensor.tensor cimport SPARSE, Tensor, is_differentiable, is_tensor
from cygrad._core.transforms.levels cimport levels_in, lower

from cygrad._core.registry import ops


def swap_strong_zeros(bint enabled):
    """Set whether this thread's backward calls have strong zeros, and return the setting before."""
    cdef ThreadState* state = thread_state()
    cdef bint before = state.modes & STRONG_ZEROS != 0
    state.modes = state.modes | STRONG_ZEROS if enabled else state.modes & ~STRONG_ZEROS
    return before


cdef int apply_strongly(Node node, Flow* flow) except -1:
    # Holding the gradients also keeps the node from reusing their buffers.
    cdef tuple grads = as_tuple(flow.grads, node.output_count)
    cdef int i
    given = [each for each in grads if each is not None]
    if not given or not all([is_dense_and_inexact(each) for each in given]):
        return node.apply(flow)
    if isinstance(node, OperatorNode) and (<Operator>(<OperatorNode>node).op).kernel is None:
        return apply_pointwise(node, flow, given[0])
    node.apply(flow)
    if isinstance(node, OperatorNode) and not saves_tensors(node):
        return 0
    if not (has_nan(flow) and any([anywhere(each == 0) for each in given])):
        return 0
    silent = ops.stack([(each == 0).all().to(given[0].device) for each in given]).all()
    for i in suspects(flow):
        result = <object>flow.results[i]
        store(&flow.results[i], ops.where(result.isnan() & silent.to(result.device), 0, result))
    if isinstance(node, OperatorNode):
        for with_zeros in (False, True):
            if has_nan(flow):
                repair(node, flow, grads, with_zeros)
    return 0


cdef int apply_pointwise(Node node, Flow* flow, Tensor grad) except -1:
    cdef bint plain = flow.plain
    cdef int i
    flow.plain = False  # A fused loop may sum over broadcast dims, which would spread a NaN.
    try:
        node.apply(flow)
    finally:
        flow.plain = plain
    for i in suspects(flow):
        result = <object>flow.results[i]
        if result is not grad:
            store(&flow.results[i], ops.where((grad == 0) & result.isnan(), 0, result))
    return 0


cdef int repair(Node node, Flow* flow, tuple grads, bint with_zeros) except -1:
    """Run the formulas twice more, with other numbers in place of the saved ones that may be to
    blame. An element that comes out the same both times has met those only with a zero gradient.
    """
    cdef int i
    saved = [
        None if node.saved[i].kind == RELEASED else unpack(&node.saved[i], node)
        for i in range(node.saved_count)
    ]
    try:
        first, second = [
            run_twin(node, flow, grads, [harmless(each, with_zeros, least) for each in saved])
            for least in (1.0, 2.0)
        ]
    except RuntimeError:  # A formula has checked the made-up values, so the NaN has to stay.
        return 0
    for i in suspects(flow):
        result = <object>flow.results[i]
        is_spurious = result.isnan() & (first[i] == second[i]) & first[i].isfinite()
        store(&flow.results[i], ops.where(is_spurious, first[i], result))
    return 0


cdef object harmless(object value, bint with_zeros, double least):
    """The replacements all differ, so that their effects do not cancel."""
    if type(value) is tuple:
        return tuple([harmless(each, with_zeros, least) for each in value])
    if not is_dense_and_inexact(value):
        return value
    places = ops.arange(1, value.numel() + 1, dtype=ops.dtypes["float64"], device=value.device)
    others = ((places * places * (least * 0.6180339887498949)).frac() + least).view(value.shape)
    fine = value.isfinite() & (value != 0) if with_zeros else value.isfinite()
    return ops.where(fine, value, others.to(value.dtype))


cdef tuple run_twin(Node node, Flow* flow, tuple grads, list saved):
    cdef Node twin = node.blank_twin()
    cdef Flow own = flow[0]
    cdef Output* output
    cdef int i, total = len(grads) + flow.result_count
    reserve(twin, 0, node.output_count)
    for i in range(node.output_count):
        output = &node.outputs[i]
        if output.device != NULL:
            describe_like(twin, i, output)
    for i in range(node.saved_count):
        save_value(&twin.saved[i], saved[i])
    own.grads = new_references(total)
    own.results = own.grads + len(grads)
    try:
        for i in range(len(grads)):
            store(&own.grads[i], grads[i])
        twin.apply(&own)
        return as_tuple(own.results, own.result_count)
    finally:
        free_references(own.grads, total)


cdef int describe_like(Node node, int nr, Output* output) except -1:
    cdef Array array
    array.shape, array.ndim, array.dtype = output.shape, output.ndim, output.dtype
    return describe_output(node, nr, &array, <object>output.device)


cdef bint saves_tensors(Node node) noexcept:
    """A node that saves none is linear, with finite weights."""
    cdef int i
    for i in range(node.saved_count):
        if node.saved[i].kind != NOT_SAVED and node.saved[i].kind != SAVED_VALUE:
            return True
    return False


cdef inline bint is_dense_and_inexact(object value) noexcept:
    return (
        is_tensor(<PyObject*>value) and is_differentiable(<Tensor>value)
        and not (<Tensor>value).flags & SPARSE
    )


cdef list suspects(Flow* flow):
    """The positions of the results that could hold a NaN."""
    cdef int i
    return [
        i for i in range(flow.result_count)
        if flow.results[i] != NULL and is_dense_and_inexact(<object>flow.results[i])
    ]


cdef bint has_nan(Flow* flow) except -1:
    cdef int i
    for i in suspects(flow):
        if anywhere((<object>flow.results[i]).isnan()):
            return True
    return False


cdef bint anywhere(Tensor condition) except -1:
    return bool(lower(condition, levels_in(condition)).any())
