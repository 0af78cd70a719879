"""Sorting, searching, quantiles and sets."""

import math
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.folds import as_rows
from cygrad._numpy.joining import concatenate
from cygrad._numpy.operands import (
    adopted,
    along,
    axes_of,
    constant,
    detached,
    fixed,
    inexact,
    operand,
    pick,
    promote_exactly,
    write,
)
from cygrad._numpy.reductions import spread_weights
from cygrad._numpy.table import implements


@implements("argsort", always=True)
def argsort(
    a: Tensor,
    axis: Any = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
    descending: Any = False,
) -> Tensor:
    # A stable sort is right for every kind, so NumPy only checks these.
    np.argsort(np.zeros(1), kind=kind, order=order, stable=stable)
    a, axis = along(a.detach(), axis)
    if a.is_complex():
        return constant(np.argsort(detached(-a if descending else a), axis, stable=True))
    if descending and a.is_floating_point():
        return (-a).argsort(axis)  # NaN stays at the end.
    return a.argsort(axis, bool(descending))


@implements("sort")
def sort(
    a: Tensor,
    axis: Any = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
    descending: Any = False,
) -> Tensor:
    a, axis = along(a, axis)
    return a.gather(axis, argsort(a, axis, kind, order, stable=stable, descending=descending))


@implements("sort_complex")
def sort_complex(a: Tensor) -> Tensor:
    return sort(inexact(a)).to(inexact(a).dtype.to_complex())


@implements("partition")
def partition(
    a: Tensor,
    kth: Any,
    axis: Any = -1,
    kind: Any = "introselect",
    order: Any = None,
    descending: Any = False,
) -> Tensor:
    a, axis = along(a, axis)
    np.partition(np.zeros(a.shape[axis], bool), detached(kth), 0, kind, order)
    # What is sorted is partitioned about every element.
    return sort(a, axis, descending=descending)


@implements("searchsorted", always=True)
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Tensor:
    a, v = (each.detach() for each in promote_exactly(a, v))
    if a.ndim != 1 or side not in ("left", "right"):
        raise ValueError("searchsorted needs a vector to search, and the side 'left' or 'right'")
    return ops.searchsorted(a if sorter is None else a[operand(sorter)], v, side=side)


def _ranks(q: Tensor, counts: Tensor, method: Any) -> Tensor:
    """Where each quantile lies among the first `counts` sorted values of each row."""
    if method == "linear":
        return q * (counts - 1).clamp_min(0)
    # Each method blends two neighbours, so its answer for 0, 1, 2... says which and how.
    shares = fixed(q, "q under this method")
    lengths, rows = np.unique(detached(counts.squeeze(-1)), return_inverse=True)
    table = [np.quantile(np.arange(max(n, 1.0)), shares, method=method) for n in lengths]
    return constant(np.reshape(table, (len(lengths), len(q)))[rows.reshape(counts.shape[:-1])])


def _weighted_ranks(q: Tensor, weights: Any) -> Tensor:
    """For weights that are in the order of the sorted values."""
    if (weights < 0).any():
        raise ValueError("weights must not be negative")
    cumulative = np.cumsum(weights, -1, float)[..., None, :]
    with np.errstate(invalid="ignore"):
        below = cumulative / cumulative[..., -1:] < fixed(q, "q")[:, None]
    return constant((below | (cumulative == 0)).sum(-1).clip(max=weights.shape[-1] - 1)).double()


def _quantile(
    a: Tensor, q: Tensor, axis: Any, method: str, keepdims: Any, weights: Any, skip_nan: bool
) -> Tensor:
    if not q._is_batched() and not ((q >= 0) & (q <= 1)).all():
        raise ValueError("quantiles must be in the range [0, 1], and percentiles in [0, 100]")
    dims = axes_of(a, axis)
    rows = as_rows(a if method in ("lower", "higher", "nearest") else inexact(a), dims)
    if rows.shape[-1] == 0:
        rows = inexact(rows).new_full((*rows.shape[:-1], 1), math.nan)
    rows, order = rows.sort(-1)
    missing = rows.isnan()
    if weights is None:
        counts = (~missing).sum(-1, True) if skip_nan else operand([rows.shape[-1]])
        ranks = _ranks(q.reshape(-1), counts, method).expand((*rows.shape[:-1], q.numel()))
    elif method == "inverted_cdf":
        weights = as_rows(spread_weights(operand(weights).detach(), a, axis), dims)
        ranks = _weighted_ranks(q.reshape(-1), detached(weights.gather(-1, order) * ~missing))
    else:
        raise ValueError("only the method 'inverted_cdf' takes weights")
    below = ranks.detach().floor()
    found = rows.gather(-1, below.long())
    if rows.is_floating_point():
        above = rows.gather(-1, ranks.detach().ceil().long())
        blend = found + (above - found).nan_to_num(0.0, math.inf) * (ranks - below).to(rows.dtype)
        found = ops.where((found == above) | (found.isinf() & above.isfinite()), found, blend)
        found = found if skip_nan else ops.where(missing[..., -1:], math.nan, found)
    kept = [1 if dim in dims else n for dim, n in enumerate(a.shape) if keepdims or dim not in dims]
    return found.movedim(-1, 0).reshape((*q.shape, *kept))


def _order_statistics(skip_nan: bool) -> None:
    # `overwrite_input` permits overwriting, and nothing here needs to.
    prefix = "nan" * skip_nan

    def register(name: str, whole: int) -> None:
        @implements(prefix + name)
        def quantile(
            a: Tensor, q: Any, axis: Any = None, out: Any = None, overwrite_input: Any = False,
            method: str = "linear", keepdims: Any = False, *, weights: Any = None,
        ) -> Any:  # fmt: skip
            shares = (q if isinstance(q, Tensor) else constant(q)).double() / whole
            return write(_quantile(a, shares, axis, method, keepdims, weights, skip_nan), out)

    @implements(prefix + "median")
    def median(
        a: Tensor, axis: Any = None, out: Any = None, overwrite_input: Any = False,
        keepdims: Any = False,
    ) -> Any:  # fmt: skip
        return write(_quantile(a, constant(0.5), axis, "linear", keepdims, None, skip_nan), out)

    register("quantile", 1)
    register("percentile", 100)


_order_statistics(False)
_order_statistics(True)


def _located(values: Any, pool: Tensor) -> Tensor:
    """Values that NumPy chose, with the history of their first occurrences in the pool."""
    flat = detached(pool).ravel()
    order = np.argsort(flat, stable=True)
    return pick(pool, order[np.searchsorted(flat[order], values)])


@implements("unique")
def unique(
    ar: Tensor, return_index: Any = False, return_inverse: Any = False, return_counts: Any = False,
    axis: Any = None, *, equal_nan: Any = True, sorted: Any = True,
) -> Any:  # fmt: skip
    # `sorted=False` permits any order.
    _, first, *others = np.unique(
        detached(ar), True, return_inverse, return_counts, axis, equal_nan=equal_nan
    )
    ar, axis = along(ar, axis)
    values = ar.index_select(axis, constant(first))
    extras = [first, *others] if return_index else others
    return (values, *map(constant, extras)) if extras else values


def _set_function(name: str, operands: int) -> None:
    @implements(name)
    def set_function(*args: Any, **kwargs: Any) -> Any:
        named = [kwargs.pop(key) for key in ("ar1", "ar2") if key in kwargs]
        sets, options = promote_exactly(*args[:operands], *named), args[operands:]
        found = getattr(np, name)(*map(detached, sets), *options, **kwargs)
        pool = concatenate(sets, None)
        if not isinstance(found, tuple):
            return _located(found, pool)
        return getattr(found, "_make", tuple)([_located(found[0], pool), *map(adopted, found[1:])])


for _name in ("unique_all", "unique_counts", "unique_inverse", "unique_values"):
    _set_function(_name, 1)
for _name in ("union1d", "intersect1d", "setdiff1d", "setxor1d"):
    _set_function(_name, 2)
