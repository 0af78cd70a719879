"""The methods of a ufunc that apply it repeatedly: reduce, accumulate, reduceat and at."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.operands import (
    axes_of,
    cast,
    constant,
    detached,
    inexact,
    is_inexact,
    operand,
    outline,
    positions,
    promote,
    refuse_array_target,
    span,
    write,
)
from cygrad._numpy.ufunc_table import NUMPY, Rule

Dims = tuple[int, ...]


def as_rows(tensor: Tensor, dims: Dims) -> Tensor:
    """The given dims moved to the end and merged."""
    kept = [dim for dim in range(tensor.ndim) if dim not in dims]
    length = math.prod(tensor.shape[dim] for dim in dims)
    return tensor.permute((*kept, *dims)).reshape((*(tensor.shape[dim] for dim in kept), length))


def keep(result: Tensor, source: Tensor, dims: Dims, keepdims: Any) -> Tensor:
    """Put back the dims of `source` that were reduced, if `keepdims` asks for them."""
    if not keepdims:
        return result
    return result.reshape([1 if dim in dims else n for dim, n in enumerate(source.shape)])


def _ignoring_nan(extreme: str, loser: float) -> Callable[[Tensor, Dims], Tensor]:
    def reduction(tensor: Tensor, dims: Dims) -> Tensor:
        if not is_inexact(tensor):
            return getattr(ops, extreme)(tensor, dims)
        missing = tensor.isnan()
        found = getattr(ops, extreme)(ops.where(missing, loser, tensor), dims)
        return ops.where(missing.all(dims), math.nan, found)

    return reduction


_REDUCTIONS: dict[Any, Callable[[Tensor, Dims], Tensor]] = {
    np.add: lambda x, dims: x.sum(dims),
    np.multiply: lambda x, dims: as_rows(x, dims).prod(-1),
    np.maximum: lambda x, dims: x.amax(dims),
    np.minimum: lambda x, dims: x.amin(dims),
    np.fmax: _ignoring_nan("amax", -math.inf),
    np.fmin: _ignoring_nan("amin", math.inf),
    np.logical_and: lambda x, dims: x.bool().all(dims),
    np.logical_or: lambda x, dims: x.bool().any(dims),
    np.logaddexp: lambda x, dims: inexact(x).logsumexp(dims),
}
_SCANS: dict[Any, Callable[[Tensor, int], Tensor]] = {
    np.add: lambda x, dim: x.cumsum(dim),
    np.multiply: lambda x, dim: x.cumprod(dim),
    np.maximum: lambda x, dim: x.cummax(dim)[0],
    np.minimum: lambda x, dim: x.cummin(dim)[0],
    np.logaddexp: lambda x, dim: inexact(x).logcumsumexp(dim),
}


def _fold(rule: Rule, rows: Tensor, mask: Tensor | None, start: Any) -> Tensor:
    """One call for each element, for ufuncs whose reduction has no operator."""
    columns = list(rows.unbind(-1))
    total = columns.pop(0) if start is None else promote(start, rows)[0].expand(rows.shape[:-1])
    for i, column in enumerate(columns):
        step = rule(*promote(total, column))
        total = step if mask is None else ops.where(mask[..., i], step, total)
    return total.clone()


def reduce(
    ufunc: Any,
    rule: Rule,
    array: Tensor,
    axis: Any = 0,
    dtype: Any = None,
    keepdims: Any = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    dims = () if array.ndim == 0 and axis in (0, -1) else axes_of(array, axis)
    x, mask = cast(array, dtype), None
    empty = any(x.shape[dim] == 0 for dim in dims)
    if where is not True:
        mask = cast(operand(where), bool, "safe").expand(x.shape)
    if initial is None and (empty or mask is not None):
        if ufunc.identity is None:
            raise ValueError(
                f"{ufunc.__name__} has no identity, so reducing no elements, or those under a "
                "mask, needs `initial`"
            )
        initial = ufunc.reduce(np.zeros(0, x.dtype._numpy))
    if initial is not None and not is_inexact(x) and ufunc in (np.maximum, np.minimum):
        initial = operand(initial).to(x.dtype)
    if ufunc not in _REDUCTIONS or (empty and ufunc.identity is None):
        if len(dims) > 1:  # NumPy knows for which ufuncs the order does not matter.
            ufunc.reduce(np.ones((1, 1), x.dtype._numpy), axis=None)
        found = _fold(
            rule, as_rows(x, dims), None if mask is None else as_rows(mask, dims), initial
        )
    else:
        if mask is not None:
            neutral = initial if ufunc.identity is None else ufunc.identity
            x = ops.where(mask, *promote(x, neutral))
        found = _REDUCTIONS[ufunc](*((x, dims) if dims else (x.unsqueeze(0), (0,))))
        if initial is not None:
            found = rule(*promote(found, initial))
    return keep(cast(found, dtype), array, dims, keepdims)


def reduced(ufunc: Any, array: Tensor, *options: Any) -> Tensor:
    """`reduce`, for one of NumPy's own ufuncs."""
    return reduce(ufunc, NUMPY[ufunc.__name__], array, *options)


def _one_axis(array: Tensor, axis: Any) -> int:
    dims = axes_of(array, axis)
    if len(dims) != 1:
        raise ValueError("accumulate and reduceat work along exactly one axis")
    return dims[0]


def accumulate(ufunc: Any, rule: Rule, array: Tensor, axis: Any = 0, dtype: Any = None) -> Tensor:
    dim, x = _one_axis(array, axis), cast(array, dtype)
    if ufunc in _SCANS:
        return cast(_SCANS[ufunc](x, dim), dtype)
    if ufunc.__name__.startswith("logical"):
        x = x.bool()
    totals: list[Tensor] = []
    for each in x.unbind(dim):
        totals.append(rule(*promote(totals[-1], each)) if totals else each)
    return ops.stack(promote(*totals), dim) if totals else x.clone()


def reduceat(
    ufunc: Any, rule: Rule, array: Tensor, indices: Any, axis: Any = 0, dtype: Any = None
) -> Tensor:
    dim, starts = _one_axis(array, axis), np.asarray(detached(indices)).tolist()
    length = array.shape[dim]
    if not all(0 <= start < length for start in starts):
        raise IndexError(f"an index of reduceat is outside [0, {length})")
    parts = [
        reduce(ufunc, rule, span(array, dim, start, max(stop, start + 1)), dim, dtype)
        for start, stop in zip(starts, [*starts[1:], length], strict=False)
    ]
    return ops.stack(parts, dim) if parts else cast(span(array, dim, 0), dtype).clone()


def at(ufunc: Any, rule: Rule, target: Any, indices: Any, *values: Any) -> None:
    refuse_array_target(target, *map(operand, values))
    tensor = operand(target)
    chosen = positions(tensor)[detached(indices)]
    flat, *others = promote(tensor, *values)
    flat, places = flat.reshape(-1), np.ravel(chosen)
    others = [each.expand(np.broadcast_to(outline(each), chosen.shape).shape) for each in others]
    others = [each.reshape(-1) for each in others]
    if ufunc is np.add and is_inexact(flat) == is_inexact(tensor):
        flat = flat.index_add(0, constant(places), others[0])
    else:
        waiting = np.arange(len(places))
        while len(waiting):  # Each round takes the first remaining use of every element.
            firsts = np.unique(places[waiting], return_index=True)[1]
            now, where = constant(waiting[firsts]), constant(places[waiting[firsts]])
            step = rule(flat[where], *(each[now] for each in others))
            flat = flat.index_put([where], step.to(tensor.dtype).to(flat.dtype))
            waiting = np.delete(waiting, firsts)
    write(flat.reshape(tensor.shape), target, "unsafe")
