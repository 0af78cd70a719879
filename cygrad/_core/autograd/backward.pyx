"""`backward` and `grad`: checking their arguments, and handing them to the engine."""

import warnings

from cygrad._backends.interface cimport COMPLEX64
from cygrad._core.autograd.engine cimport run_backward
from cygrad._core.autograd.history cimport flags_of, node_of, output_of, refresh
from cygrad._core.autograd.node cimport Node, Output
from cygrad._core.tensor.devices cimport device as Device
from cygrad._core.tensor.layout cimport fill
from cygrad._core.tensor.size cimport count_elements, make_size
from cygrad._core.tensor.tensor cimport REQUIRES_GRAD, VOLATILE, Tensor, allocate, has_shape

from cygrad._core.registry import ops

cdef bint warned_of_cycle = False


cdef inline bint is_edge(object value) except -1:
    return isinstance(value, tuple) and len(value) >= 2 and isinstance(value[0], Node)


cdef tuple as_sequence(object values):
    if isinstance(values, Tensor) or is_edge(values):
        return (values,)
    return tuple(values.values() if isinstance(values, dict) else values)


cdef tuple edge_of(object value):
    """The (node, output) pair for a tensor or a gradient edge; None if there is no gradient."""
    cdef Node node
    if isinstance(value, Tensor):
        refresh(<Tensor>value)
        node = node_of(<Tensor>value)
        return None if node is None else (node, output_of(<Tensor>value))
    if not is_edge(value):
        raise TypeError(f"expected a Tensor or a GradientEdge, but got {type(value).__name__}")
    node = <Node?>value[0]
    cdef int nr = value[1]
    if not 0 <= nr < node.output_count or node.outputs[nr].device == NULL:
        raise RuntimeError(f"{type(node).__name__} has no output {nr} that takes a gradient")
    return node, nr


cdef list root_edges(tuple outputs):
    edges = []
    for output in outputs:
        if isinstance(output, Tensor) and flags_of(<Tensor>output) & VOLATILE:
            raise RuntimeError(
                f"element {len(edges)} of tensors is volatile, so nothing was recorded for it"
            )
        edge = edge_of(output)
        if edge is None:
            raise RuntimeError(
                f"element {len(edges)} of tensors does not require grad and does not have a grad_fn"
            )
        edges.append(edge)
    return edges


cdef list input_edges(tuple inputs):
    edges = []
    for each in inputs:
        if not isinstance(each, Tensor) and not is_edge(each):
            raise RuntimeError(
                f"inputs must be Tensors or GradientEdges, but got {type(each).__name__}"
            )
        edge = edge_of(each)
        if edge is None:
            if not flags_of(<Tensor>each) & REQUIRES_GRAD:
                raise RuntimeError(
                    "One of the differentiated Tensors does not require grad: the one at index "
                    f"{len(edges)}"
                )
            edge = Node.__new__(Node), 0  # A view made while nothing was recorded is in no graph.
        edges.append(edge)
    return edges


cdef Tensor filled(Output* output, object number):
    cdef Tensor tensor = allocate(<Device>output.device, output.dtype, output.ndim, output.shape)
    fill(tensor, number)
    return tensor


cdef list root_grads(list edges, object given):
    cdef Output* output
    cdef Py_ssize_t i
    cdef list grads = (
        [None] * len(edges) if given is None else [given] if isinstance(given, Tensor)
        else list(given)
    )
    if len(grads) != len(edges):
        raise RuntimeError(f"got {len(edges)} tensors and {len(grads)} gradients")
    for i in range(len(edges)):
        output = &(<Node>edges[i][0]).outputs[<int>edges[i][1]]
        grad = grads[i]
        if grad is None:
            if count_elements(output.shape, output.ndim) != 1:
                raise RuntimeError("grad can be implicitly created only for scalar outputs")
            if output.dtype >= COMPLEX64:
                raise RuntimeError("grad can be implicitly created only for real scalar outputs")
            grads[i] = filled(output, 1)
        elif not isinstance(grad, Tensor):
            raise TypeError(
                f"gradients can be either Tensors or None, but got {type(grad).__name__}"
            )
        elif not has_shape(&(<Tensor>grad).array, output.ndim, output.shape):
            raise RuntimeError(
                f"Mismatch in shape: grad_output[{i}] has a shape of {grad.shape} and "
                f"output[{i}] has a shape of {make_size(output.shape, output.ndim)}."
            )
        elif ((<Tensor>grad).array.dtype >= COMPLEX64) != (output.dtype >= COMPLEX64):
            raise RuntimeError(
                "For complex Tensors, both grad_output and output are required to have the same "
                f"dtype. Mismatch in dtype: grad_output[{i}] has a dtype of {grad.dtype}."
            )
    return grads


def backward(tensors, grad_tensors=None, retain_graph=None, create_graph=False, *, inputs=None):
    """Add the gradients of `tensors` to the `.grad` of the leaves behind them, or of `inputs`.

    `grad_tensors` weighs each tensor, and may be left out for one element. Saved tensors are freed
    unless `retain_graph`, which defaults to `create_graph`. With `create_graph` the gradients have
    history, and can be differentiated again.
    """
    global warned_of_cycle
    cdef list targets = None
    roots = root_edges(as_sequence(tensors))
    grads = root_grads(roots, grad_tensors)
    if inputs is not None:
        inputs = as_sequence(inputs)
        if not inputs:
            raise RuntimeError("`inputs` argument to `backward()` cannot be empty.")
        targets = input_edges(inputs)
        for each in inputs:
            if isinstance(each, Tensor):
                each.retain_grad()
    if create_graph and not warned_of_cycle:
        warned_of_cycle = True
        warnings.warn(
            "Using backward() with create_graph=True makes a reference cycle between a leaf and "
            "its gradient, which lives until .grad is reset or the collector runs. autograd.grad "
            "makes none."
        )
    run_backward(
        roots, grads, targets, True, create_graph if retain_graph is None else retain_graph,
        create_graph,
    )


cdef object batched_grad(object outputs, object inputs, object grad_outputs, tuple options):
    from cygrad._core.transforms.mapping import map_rows  # It is loaded on first use.

    batches = [grad_outputs] if isinstance(grad_outputs, Tensor) else list(grad_outputs or ())
    if not batches or not all([isinstance(each, Tensor) and each.ndim for each in batches]):
        raise RuntimeError("is_grads_batched needs a tensor with a batch dim for each output")
    return map_rows(lambda *weights: grad(outputs, inputs, weights, *options), batches)


def grad(
    outputs, inputs, grad_outputs=None, retain_graph=None, create_graph=False, only_inputs=True,
    allow_unused=None, is_grads_batched=False, materialize_grads=False,
):
    """Return the gradients of `outputs` with respect to `inputs`, and leave `.grad` alone.

    An input that the outputs do not depend on is an error, unless `allow_unused` makes its
    gradient None or `materialize_grads` makes it zero. The other arguments are as in `backward`.
    """
    if is_grads_batched:
        options = retain_graph, create_graph, only_inputs, allow_unused, False, materialize_grads
        return batched_grad(outputs, inputs, grad_outputs, options)
    if materialize_grads and allow_unused is False:
        raise ValueError(
            "Expected allow_unused to be True or not passed when materialize_grads=True, but got: "
            "allow_unused=False."
        )
    if not only_inputs:
        warnings.warn(
            "only_inputs is deprecated, and always true; backward() accumulates elsewhere",
            FutureWarning,
        )
    keys = list(inputs) if isinstance(inputs, dict) else None
    inputs = as_sequence(inputs)
    if not inputs:
        raise RuntimeError("`inputs` argument to `grad()` cannot be empty.")
    roots = root_edges(as_sequence(outputs))
    results = run_backward(
        roots, root_grads(roots, grad_outputs), input_edges(inputs), False,
        create_graph if retain_graph is None else retain_graph, create_graph,
    )
    if materialize_grads:
        for position, result in enumerate(results):
            if result is None and not isinstance(inputs[position], Tensor):
                raise RuntimeError(
                    "materialize_grads cannot be used when the given input is a GradientEdge that "
                    f"gets no gradient, as the one at index {position}: pass its tensor"
                )
        results = tuple([
            ops.zeros_like(each).requires_grad_(bool(create_graph)) if result is None else result
            for each, result in zip(inputs, results)
        ])
    elif not allow_unused:
        for position, result in enumerate(results):
            if result is None:
                raise RuntimeError(
                    f"The differentiated Tensor at index {position} appears to not have been used "
                    "in the graph. Set allow_unused=True if this is the desired behavior."
                )
    return results if keys is None else dict(zip(keys, results))
