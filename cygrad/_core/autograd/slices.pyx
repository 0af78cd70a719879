"""The backward pass of subscripts, without a tensor of zeros for each.

The gradient of `x[a, b]` is added straight into its place in what `x` has got so far. So a loop
over the rows of a tensor costs as much as the tensor once, and not once for each row.
"""

from cpython.object cimport PyObject

from cygrad._core.autograd.history cimport flags_of
from cygrad._core.autograd.node cimport Node, Output, store
from cygrad._core.autograd.operator_node cimport OperatorNode
from cygrad._core.autograd.plan cimport Route, Step
from cygrad._core.autograd.saved cimport unpack
from cygrad._core.dispatch.operator cimport Operator
from cygrad._core.dispatch.pointwise cimport add_into
from cygrad._core.tensor.devices cimport device as Device
from cygrad._core.tensor.layout cimport copy_into, duplicate, fill, is_dense
from cygrad._core.tensor.size cimport make_tuple
from cygrad._core.tensor.tensor cimport Tensor, allocate, is_exclusive

cdef enum:
    LONGEST_CHAIN = 8


cdef inline bint is_subscript(Node node) noexcept:
    return node.picks and node.batches is None and not node.has_cuts


cdef object saved_argument(Node node, int position):
    """For the first argument, its shape."""
    cdef int i = 0
    while (<Operator>(<OperatorNode>node).op).fields[i].source != position:
        i += 1
    return unpack(&node.saved[i], node)


cdef bint continues(Plan plan, Step* step, Node sender) except -1:
    """Whether the step is the same subscript's dim before, whose gradient nobody can see."""
    cdef Node node = <Node>step.node
    return (
        node.sequence_nr + 1 == sender.sequence_nr and is_subscript(node)
        and step.waiting == 1 and step.runs and not step.captured and node._hooks is None
        and plan.grads[step.grads] == NULL and plan.routes[step.routes].step >= 0
    )


cdef bint add_through_slices(Plan plan, int index) except -1:
    """Deliver the gradient of a step that records nothing, if it is a subscript's.

    The steps that it passes on its way then run as usual, with no gradient.
    """
    cdef Step* step = &plan.steps[index]
    cdef PyObject* chain[LONGEST_CHAIN]
    cdef Route* route
    cdef Output* receiver
    cdef Node node
    cdef int i, length = 0
    if plan.grads[step.grads] == NULL or not is_subscript(<Node>step.node):
        return False
    cdef Tensor grad = <Tensor>plan.grads[step.grads]
    if flags_of(grad) or plan.routes[step.routes].step < 0:
        return False
    while True:
        node = <Node>step.node
        chain[length] = step.node
        length += 1
        route = &plan.routes[step.routes]
        step = &plan.steps[route.step]
        receiver = &(<Node>step.node).outputs[route.output_nr]
        # A leaf may have been given other data.
        if receiver.dtype != grad.array.dtype or receiver.device != <PyObject*>grad.storage.device:
            return False
        if make_tuple(receiver.shape, receiver.ndim) != saved_argument(node, 0):
            return False
        if length == LONGEST_CHAIN or not continues(plan, step, node):
            break
    cdef PyObject** total = &plan.grads[step.grads + route.output_nr]
    cdef bint first = total[0] == NULL
    if first:
        store(total, allocate(
            <Device>receiver.device, receiver.dtype, receiver.ndim, receiver.shape
        ))
        fill(<Tensor>total[0], 0)
    elif flags_of(<Tensor>total[0]):
        return False
    elif not (is_exclusive(total[0]) and is_dense(&(<Tensor>total[0]).array)):
        store(total, duplicate(<Tensor>total[0]))
    part = <object>total[0]
    while length:
        length -= 1
        node = <Node>chain[length]
        arguments = [saved_argument(node, i) for i in range(1, node.saved_count)]
        part = (<Operator>(<OperatorNode>node).op).kernel(part, *arguments)
    if first:
        copy_into(<Tensor?>part, grad)
    else:
        add_into(<Tensor?>part, grad)
    return True
