"""Sums, products, extremes, means and variances, and their running and NaN-skipping forms."""

import math
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.folds import accumulate, keep, reduced
from cygrad._numpy.operands import (
    along,
    axes_of,
    cast,
    inexact,
    is_inexact,
    operand,
    promote,
    write,
)
from cygrad._numpy.table import implements
from cygrad._numpy.ufunc_table import NUMPY


def _without_nan(a: Tensor, replacement: float) -> Tensor:
    return ops.where(a.isnan(), replacement, a) if is_inexact(a) else a


def _totals(name: str, ufunc: Any, skip_nan: bool) -> None:
    prefix, rule = "nan" if skip_nan else "", NUMPY[ufunc.__name__]

    def cleaned(a: Tensor) -> Tensor:
        return _without_nan(a, ufunc.identity) if skip_nan else a

    @implements(prefix + name, always=not skip_nan)
    def total(
        a: Tensor, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False,
        initial: Any = None, where: Any = True,
    ) -> Any:  # fmt: skip
        return write(reduced(ufunc, cleaned(a), axis, dtype, keepdims, initial, where), out)

    @implements(f"{prefix}cum{name}", always=not skip_nan)
    def running(a: Tensor, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        return write(accumulate(ufunc, rule, *along(cleaned(a), axis), dtype), out)

    if skip_nan:
        return

    @implements(f"cumulative_{name}")
    def cumulative(
        x: Tensor, *, axis: Any = None, dtype: Any = None, out: Any = None,
        include_initial: bool = False,
    ) -> Any:  # fmt: skip
        if axis is None and x.ndim > 1:
            raise ValueError("an array of more than one dimension needs an axis")
        x, axis = along(x, axis)
        found = running(x, axis, dtype)
        if include_initial:
            shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
            found = ops.cat([found.new_full(shape, ufunc.identity), found], axis)
        return write(found, out)


def _extreme(names: str, ufunc: Any, always: bool) -> None:
    @implements(names, always)
    def extreme(
        a: Tensor, axis: Any = None, out: Any = None, keepdims: Any = False, initial: Any = None,
        where: Any = True,
    ) -> Any:  # fmt: skip
        return write(reduced(ufunc, a, axis, None, keepdims, initial, where), out)


def _truth(name: str, ufunc: Any) -> None:
    @implements(name, always=True)
    def truth(
        a: Tensor, axis: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True
    ) -> Any:
        return write(reduced(ufunc, a.bool(), axis, None, keepdims, None, where), out)


def _place_of_extreme(name: str, loser: float, skip_nan: bool) -> None:
    @implements("nan" * skip_nan + name, always=not skip_nan)
    def place(a: Tensor, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
        x, dim = along(a.detach(), axis)
        if x.shape[dim] == 0 or (skip_nan and x.isnan().all(dim).any()):
            raise ValueError(f"{name} of an empty or all-NaN sequence")
        x = x.byte() if x.dtype._name == "bool" else _without_nan(x, loser) if skip_nan else x
        dims = axes_of(a, None) if axis is None else (dim,)
        return write(keep(getattr(ops, name)(x, dim), a, dims, keepdims), out)


def _mask(a: Tensor, where: Any, skip_nan: bool) -> Any:
    if where is not True:
        where = cast(operand(where), bool, "safe").expand(a.shape)
    return ~a.isnan() & where if skip_nan else where


def _mean(a: Tensor, axis: Any, keepdims: Any, mask: Any, lost: Any = 0) -> Tensor:
    """The sum under a mask over the count, less `lost` degrees of freedom."""
    dims = axes_of(a, axis)
    if mask is True and dims and not lost:
        return a.mean(dims, bool(keepdims))
    total = reduced(np.add, a, dims, None, keepdims, None, mask)
    if mask is True:
        return total / max(math.prod(a.shape[dim] for dim in dims) - lost, 0)
    count = reduced(np.add, mask, dims, None, keepdims).to(a.dtype.to_real()) - lost
    # Dividing by zero would spread NaN to the gradients of the other slices' common inputs.
    return ops.where(count > 0, total / ops.where(count > 0, count, 1), math.nan)


def _moments(skip_nan: bool) -> None:
    prefix = "nan" * skip_nan

    @implements(prefix + "mean", always=not skip_nan)
    def average(
        a: Tensor, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False,
        *, where: Any = True,
    ) -> Any:  # fmt: skip
        a = inexact(cast(a, dtype))
        return write(cast(_mean(a, axis, keepdims, _mask(a, where, skip_nan)), dtype), out)

    def spread(name: str) -> None:
        @implements(prefix + name, always=not skip_nan)
        def variance(
            a: Tensor, axis: Any = None, dtype: Any = None, out: Any = None, ddof: Any = 0,
            keepdims: Any = False, *, where: Any = True, mean: Any = None, correction: Any = None,
        ) -> Any:  # fmt: skip
            if correction is not None and ddof:
                raise ValueError("ddof and correction are one setting: give only one")
            lost = ddof if correction is None else correction
            a = inexact(a if a.is_complex() else cast(a, dtype))
            mask, dims = _mask(a, where, skip_nan), axes_of(a, axis)
            if mask is True and mean is None and dims:
                found = getattr(ops, name)(a, dims, keepdim=bool(keepdims), correction=lost)
            else:
                centred = ops.sub(*promote(a, _mean(a, axis, True, mask) if mean is None else mean))
                centred = centred if mask is True else ops.where(mask, centred, 0)
                found = _mean((centred * centred.conj()).real, axis, keepdims, mask, lost)
                if name == "std":  # As the operator, it has a zero gradient where all are equal.
                    found = ops.where(found == 0, 0, ops.where(found == 0, 1, found).sqrt())
            return write(cast(found, dtype), out)

    spread("var")
    spread("std")


for _skip_nan in (False, True):
    _totals("sum", np.add, _skip_nan)
    _totals("prod", np.multiply, _skip_nan)
    _place_of_extreme("argmax", -math.inf, _skip_nan)
    _place_of_extreme("argmin", math.inf, _skip_nan)
    _moments(_skip_nan)
_extreme("max amax", np.maximum, True)
_extreme("min amin", np.minimum, True)
_extreme("nanmax", np.fmax, False)
_extreme("nanmin", np.fmin, False)
_truth("all", np.logical_and)
_truth("any", np.logical_or)


@implements("ptp")
def ptp(a: Tensor, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    high, low = (reduced(each, a, axis, None, keepdims) for each in (np.maximum, np.minimum))
    return write(high - low, out)


@implements("count_nonzero")
def count_nonzero(a: Tensor, axis: Any = None, *, keepdims: Any = False) -> Tensor:
    return reduced(np.add, a != 0, axis, None, keepdims)


@implements("average")
def weighted_average(
    a: Tensor, axis: Any = None, weights: Any = None, returned: Any = False, *,
    keepdims: Any = False,
) -> Any:  # fmt: skip
    a, dims = inexact(a), axes_of(a, axis)
    if weights is None:
        found = _mean(a, dims, keepdims, True)
        total = ops.full_like(found, math.prod(a.shape[dim] for dim in dims))
        return (found, total) if returned else found
    a, weights = promote(a, weights)
    weights = spread_weights(weights, a, axis)
    total = reduced(np.add, weights, dims, None, keepdims)
    if not total._is_batched() and (total == 0).any():
        raise ZeroDivisionError("the weights sum to zero")
    found = reduced(np.add, a * weights, dims, None, keepdims) / total
    return (found, total) if returned else found


def spread_weights(weights: Tensor, a: Tensor, axis: Any) -> Tensor:
    """Weights in the shape of `a`, from those that have only the reduced axes."""
    if weights.shape == a.shape:
        return weights
    if axis is None:
        raise TypeError("an axis is needed when the shapes of the values and weights differ")
    dims = axes_of(a, axis)
    if weights.shape != tuple(a.shape[dim] for dim in dims):
        raise ValueError("the shape of the weights must be that of the values along the axis")
    shape = [length if dim in dims else 1 for dim, length in enumerate(a.shape)]
    return weights.permute(np.argsort(dims).tolist()).reshape(shape).expand(a.shape)
