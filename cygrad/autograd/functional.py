"""Jacobians, Hessians and their products with vectors, for functions of tensors.

Inputs and outputs are each a tensor or a tuple of tensors, and results are nested to match. With
`create_graph` the results can be differentiated. A derivative that is zero because nothing
connects the two tensors comes back as zeros, or is an error with `strict`.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import cygrad
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.jacobians import column_blocks, standard_basis
from cygrad._core.transforms.mapping import map_rows
from cygrad.autograd._jvp import run_jvp
from cygrad.autograd.grad_mode import enable_grad

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]
__dir__ = __all__.copy

_Tensors = tuple[Tensor, ...]
_OneOrMore: TypeAlias = Tensor | _Tensors
_Func = Callable[..., Any]


def _tensor_tuple(value: Any, what: str) -> _Tensors:
    values = value if isinstance(value, tuple) else (value,)
    for each in values:
        if not isinstance(each, Tensor):
            raise TypeError(
                f"{what} must be either a Tensor or a tuple of Tensors, "
                f"but found a {type(each).__name__}"
            )
    return values


def _nest(values: Sequence[Any], like: object) -> Any:
    return tuple(values) if isinstance(like, tuple) else values[0]


def _vectors(v: Any, partners: _Tensors, role: str) -> _Tensors:
    if v is None:
        if len(partners) != 1 or partners[0].numel() != 1:
            raise RuntimeError(
                f"v can only be None if the function's {role} is one Tensor with a single element"
            )
        return (cygrad.ones_like(partners[0]),)
    vectors = _tensor_tuple(v, "v")
    if len(vectors) != len(partners):
        raise RuntimeError(
            f"v needs one Tensor for each {role}: expected {len(partners)}, got {len(vectors)}"
        )
    for position, (vector, partner) in enumerate(zip(vectors, partners, strict=True)):
        if vector.shape != partner.shape:
            raise RuntimeError(
                f"v has invalid size: {role} {position} has shape {tuple(partner.shape)}, "
                f"but its vector has {tuple(vector.shape)}"
            )
    return vectors


def _pull_back(
    outputs: Sequence[Tensor | None],
    inputs: Sequence[Tensor],
    vectors: Sequence[Tensor],
    create_graph: bool,
) -> Sequence[Tensor | None]:
    """`grad` that skips constant outputs. The graph may reach a caller's own, so it is kept."""
    pairs = [
        (output, vector)
        for output, vector in zip(outputs, vectors, strict=True)
        if output is not None and output.requires_grad
    ]
    if not pairs:
        return [None] * len(inputs)
    roots, seeds = zip(*pairs, strict=True)
    return cygrad.autograd.grad(
        roots, inputs, seeds, retain_graph=True, create_graph=create_graph, allow_unused=True
    )


def _own(x: Tensor, create_graph: bool) -> Tensor:
    """A place in the graph for one input alone, even if its tensor is passed twice."""
    if create_graph and x.requires_grad:
        return x.view_as(x)
    return (ops._same_memory(x) if create_graph else x.detach()).requires_grad_()


class _Call:
    """One recorded call of the user's function."""

    def __init__(self, func: _Func, inputs: Any, create_graph: bool, strict: bool) -> None:
        self.create_graph = create_graph
        self.strict = strict
        self.inputs = tuple(_own(x, create_graph) for x in _tensor_tuple(inputs, "the inputs"))
        self.returned = func(*self.inputs)
        self.outputs = _tensor_tuple(self.returned, "the outputs of the function")
        for position, output in enumerate(self.outputs):
            if not output.requires_grad:
                self._unconnected(f"output {position} does not require gradients")

    def _unconnected(self, finding: str) -> None:
        if self.strict:
            raise RuntimeError(f"{finding}, which is not allowed in strict mode")

    def complete(
        self, derivatives: Sequence[Tensor | None], like: _Tensors, independence: str
    ) -> _Tensors:
        """Put zeros where there is no derivative, which `independence` explains by position."""
        results = []
        for position, (derivative, model) in enumerate(zip(derivatives, like, strict=True)):
            if derivative is None:
                self._unconnected(independence.format(position))
                derivative = cygrad.zeros_like(model)
                if self.create_graph and (model.is_floating_point() or model.is_complex()):
                    derivative.requires_grad_()
            elif self.create_graph and not derivative.requires_grad:
                self._unconnected(f"derivative {position} is independent of the inputs")
            results.append(derivative)
        return tuple(results)

    def gradient(self) -> Sequence[Tensor | None]:
        """The differentiable gradient of a scalar function."""
        _require_scalar(self.returned)
        seed = cygrad.ones_like(self.returned)
        grads = _pull_back(self.outputs, self.inputs, [seed], create_graph=True)
        for position, grad in enumerate(grads):
            if grad is None:
                self._unconnected(f"the output is independent of input {position}")
            elif not grad.requires_grad:
                self._unconnected(f"the gradient for input {position} is independent of the inputs")
        return grads

    def push_forward(
        self, outputs: Sequence[Tensor | None], vectors: _Tensors
    ) -> Sequence[Tensor | None]:
        """Jacobian times vectors, by differentiating a pull-back with respect to its seed."""
        seeds = {
            position: cygrad.zeros_like(output).requires_grad_()
            for position, output in enumerate(outputs)
            if output is not None and output.requires_grad
        }
        probes = list(seeds.values())
        pulled = _pull_back([outputs[i] for i in seeds], self.inputs, probes, create_graph=True)
        for position, grad in enumerate(pulled):
            if grad is None:
                self._unconnected(f"the result is independent of input {position}")
        pushed = _pull_back(pulled, probes, vectors, self.create_graph)
        found = dict(zip(seeds, pushed, strict=True))
        return [found.get(position) for position in range(len(outputs))]

    def results(self, values: _Tensors, like: object) -> Any:
        return _nest(values if self.create_graph else [value.detach() for value in values], like)

    def value(self) -> Any:
        return self.results(self.outputs, self.returned)


def _require_scalar(returned: object) -> None:
    if not isinstance(returned, Tensor):
        raise RuntimeError("a function must return a single Tensor to have a Hessian")
    if returned.numel() != 1:
        raise RuntimeError(
            "a function must return a single element to have a Hessian, "
            f"but it returned shape {tuple(returned.shape)}"
        )


def _check_strategy(strategy: str, vectorize: bool, strict: bool) -> None:
    if strategy not in ("reverse-mode", "forward-mode"):
        raise AssertionError(f"strategy must be 'reverse-mode' or 'forward-mode', not {strategy!r}")
    if strict and (vectorize or strategy == "forward-mode"):
        raise RuntimeError("strict=True works with neither vectorize=True nor forward-mode")
    if strategy == "forward-mode" and not vectorize:
        raise NotImplementedError("the forward-mode strategy needs vectorize=True")


@enable_grad()
def vjp(
    func: _Func,
    inputs: _OneOrMore,
    v: _OneOrMore | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """`func(*inputs)`, and `v` times its Jacobian. `v` is shaped like the outputs."""
    call = _Call(func, inputs, create_graph, strict)
    vectors = _vectors(v, call.outputs, "output")
    grads = _pull_back(call.outputs, call.inputs, vectors, create_graph)
    products = call.complete(grads, call.inputs, "the output is independent of input {}")
    return call.value(), call.results(products, inputs)


@enable_grad()
def jvp(
    func: _Func,
    inputs: _OneOrMore,
    v: _OneOrMore | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """`func(*inputs)`, and its Jacobian times `v`, by two backward passes.

    `v` is shaped like the inputs.
    """
    call = _Call(func, inputs, create_graph, strict)
    tangents = call.push_forward(call.outputs, _vectors(v, call.inputs, "input"))
    products = call.complete(tangents, call.outputs, "output {} is independent of the inputs")
    return call.value(), call.results(products, call.returned)


@enable_grad()
def vhp(
    func: _Func,
    inputs: _OneOrMore,
    v: _OneOrMore | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The scalar `func(*inputs)`, and `v` times its Hessian. `v` is shaped like the inputs."""
    call = _Call(func, inputs, create_graph, strict)
    vectors = _vectors(v, call.inputs, "input")
    grads = _pull_back(call.gradient(), call.inputs, vectors, create_graph)
    products = call.complete(grads, call.inputs, "the gradient is independent of input {}")
    return call.value(), call.results(products, inputs)


@enable_grad()
def hvp(
    func: _Func,
    inputs: _OneOrMore,
    v: _OneOrMore | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The scalar `func(*inputs)`, and its Hessian times `v`.

    Where the Hessian is symmetric, `vhp` gives the same with one backward pass fewer.
    """
    call = _Call(func, inputs, create_graph, strict)
    tangents = call.push_forward(call.gradient(), _vectors(v, call.inputs, "input"))
    products = call.complete(tangents, call.inputs, "gradient {} is independent of the inputs")
    return call.value(), call.results(products, inputs)


def _blocks(call: _Call, position: int) -> _Tensors:
    """The Jacobian of one output with respect to each input, a row at a time."""
    output = call.outputs[position]
    rows = []
    for index in range(output.numel()):
        seed = output.new_zeros(output.numel())
        seed[index] = 1
        grads = _pull_back([output], call.inputs, [seed.view(output.shape)], call.create_graph)
        independence = f"output {position} is independent of input {{}}"
        rows.append(call.complete(grads, call.inputs, independence))
    return tuple(
        (cygrad.stack([row[i] for row in rows]) if rows else x.new_zeros(0)).reshape(
            (*output.shape, *x.shape)
        )
        for i, x in enumerate(call.inputs)
    )


def _batched_blocks(call: _Call) -> list[_Tensors]:
    """The same for every output, with one backward pass for all the rows."""

    def row(*seeds: Tensor) -> _Tensors:
        grads = _pull_back(call.outputs, call.inputs, seeds, call.create_graph)
        return call.complete(grads, call.inputs, "the outputs are independent of input {}")

    rows = map_rows(row, standard_basis(call.outputs))
    blocks, start = [], 0
    for output in call.outputs:
        parts = [each[start : start + output.numel()] for each in rows]
        blocks.append(tuple(part.reshape(output.shape + part.shape[1:]) for part in parts))
        start += output.numel()
    return blocks


def _forward_jacobian(func: _Func, inputs: _OneOrMore, create_graph: bool) -> Any:
    points = tuple(x if create_graph else x.detach() for x in _tensor_tuple(inputs, "the inputs"))

    def checked(*duals: Tensor) -> Any:
        returned = func(*duals)
        _tensor_tuple(returned, "the outputs of the function")
        return returned

    columns = map_rows(lambda *v: run_jvp(checked, points, v)[1], standard_basis(points))
    blocks = [
        _nest(column_blocks(each if create_graph else each.detach(), points), inputs)
        for each in _tensor_tuple(columns, "the tangents")
    ]
    return _nest(blocks, columns)


@enable_grad()
def jacobian(
    func: _Func,
    inputs: _OneOrMore,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """The Jacobian. Block `[i][j]` has the shape of output `i` followed by that of input `j`.

    `vectorize` computes all rows in one batched backward pass, or with the `strategy`
    "forward-mode" all columns in one forward pass.
    """
    _check_strategy(strategy, vectorize, strict)
    if strategy == "forward-mode":
        return _forward_jacobian(func, inputs, create_graph)
    call = _Call(func, inputs, create_graph, strict)
    for position, output in enumerate(call.outputs):
        if output.is_complex():
            raise RuntimeError(f"a Jacobian needs real outputs, but output {position} is complex")
    if vectorize:
        blocks = _batched_blocks(call)
    else:
        blocks = [_blocks(call, position) for position in range(len(call.outputs))]
    return _nest([call.results(each, inputs) for each in blocks], call.returned)


def hessian(
    func: _Func,
    inputs: _OneOrMore,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The Hessian of a scalar function. Block `[i][j]` is shaped as input `i`, then input `j`."""

    def gradient(*points: Tensor) -> Any:
        call = _Call(func, points, create_graph=True, strict=strict)
        grads = call.complete(call.gradient(), points, "the output is independent of input {}")
        return _nest(grads, inputs)

    return jacobian(gradient, inputs, create_graph, strict, vectorize, outer_jacobian_strategy)
