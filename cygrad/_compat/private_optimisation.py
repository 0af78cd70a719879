"""Private helpers of PyTorch's Jacobians and line search, which `private_names` lists."""

from collections.abc import Callable, Sequence
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad._core.transforms.jacobians import standard_basis
from cygrad._core.transforms.mapping import map_rows
from cygrad.optim._line_search import Point, _cubic_minimum, strong_wolfe


def _vmap(func: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *batches: map_rows(func, batches)


def _cubic_interpolate(
    x1: Any, f1: Any, g1: Any, x2: Any, f2: Any, g2: Any, bounds: Any = None
) -> float:
    no_gradient = cygrad.empty(0)
    a = Point(float(x1), float(f1), no_gradient, float(g1))
    b = Point(float(x2), float(f2), no_gradient, float(g2))
    return _cubic_minimum(a, b, *map(float, bounds or sorted((a.t, b.t))))


def _strong_wolfe(
    obj_func: Callable[..., Any],
    x: Any,
    t: Any,
    d: Tensor,
    f: Any,
    g: Tensor,
    gtd: Any,
    c1: float = 1e-4,
    c2: float = 0.9,
    tolerance_change: float = 1e-9,
    max_ls: int = 25,
) -> tuple[float, Tensor, float, int]:
    evaluations = 0

    def probe(distance: float) -> Point:
        nonlocal evaluations
        evaluations += 1
        loss, grad = obj_func(x, distance, d)
        return Point(distance, float(loss), grad.clone(), float(grad.dot(d)))

    start, scale = Point(0.0, float(f), g.clone(), float(gtd)), float(d.abs().max())
    best = strong_wolfe(probe, start, float(t), scale, max_ls, c1, c2, tolerance_change)
    return best.loss, best.grad, best.t, evaluations


def _as_tuple(inp: Any, arg_name: str, fn_name: str) -> tuple[bool, tuple[Tensor, ...]]:
    what = f"the {arg_name} of {fn_name}"
    return isinstance(inp, tuple), cygrad.autograd.functional._tensor_tuple(inp, what)


def _construct_standard_basis_for(
    tensors: Sequence[Tensor], tensor_numels: Sequence[int]
) -> tuple[Tensor, ...]:
    pairs = zip(standard_basis(tensors), tensor_numels, strict=True)
    return tuple(rows.reshape(len(rows), count) for rows, count in pairs)


def _grad_postprocess(inputs: Any, create_graph: bool) -> Any:
    if isinstance(inputs, Tensor):
        return inputs if create_graph else inputs.detach()
    return tuple(_grad_postprocess(each, create_graph) for each in inputs)


def _tuple_postprocess(res: Any, to_unpack: Any) -> Any:
    """Drop each level of tuples whose flag is false, from the outer one inwards."""
    keeps_outer, keeps_inner = to_unpack if isinstance(to_unpack, tuple) else (to_unpack, True)
    res = res if keeps_inner else tuple(each[0] for each in res)
    return res if keeps_outer else res[0]
