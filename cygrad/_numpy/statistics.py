"""Covariances and histograms."""

import math
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.creation import linspace
from cygrad._numpy.operands import (
    cast,
    detached,
    inexact,
    operand,
    promote_arrays,
    promote_exactly,
)
from cygrad._numpy.table import implements
from cygrad._numpy.ufunc_table import by_parts


def _variables(x: Tensor, rowvar: Any) -> Tensor:
    if x.ndim > 2:
        raise ValueError(f"the observations have at most 2 dimensions, not {x.ndim}")
    return x.t() if x.ndim == 2 and not rowvar else ops.atleast_2d(x)


@implements("cov")
def cov(
    m: Any, y: Any = None, rowvar: Any = True, bias: Any = False, ddof: Any = None,
    fweights: Any = None, aweights: Any = None, *, dtype: Any = None,
) -> Tensor:  # fmt: skip
    given = promote_arrays(m) if y is None else promote_arrays(m, y)
    rows = inexact(cast(ops.cat([_variables(each, rowvar) for each in given]), dtype))
    if fweights is not None:
        counts = operand(fweights).detach()
        if (counts != counts.long()).any():
            raise TypeError("fweights must be integers")
        fweights = counts.long()
    if aweights is not None:
        aweights = operand(aweights).to(rows.dtype.to_real())
    lost = int(not bias) if ddof is None else ddof
    return ops.cov(rows, correction=lost, fweights=fweights, aweights=aweights)


@implements("corrcoef")
def corrcoef(x: Any, y: Any = None, rowvar: Any = True, *, dtype: Any = None) -> Tensor:
    found = cov(x, y, rowvar, dtype=dtype)
    if found.ndim == 0:
        return found / found
    spread = found.diagonal().real.sqrt()
    return by_parts(lambda part: part.clamp(-1, 1), found / spread / spread.unsqueeze(-1))


@implements("bincount")
def bincount(x: Tensor, weights: Any = None, minlength: int = 0) -> Tensor:
    return ops.bincount(x, None if weights is None else operand(weights), minlength)


@implements("histogram_bin_edges")
def bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Tensor:
    (a,) = promote_exactly(a)
    checked = np.histogram_bin_edges(*map(detached, (a, bins, range, weights)))
    if np.ndim(bins) == 1:
        return promote_exactly(bins)[0]
    if range is None:
        range = (a.amin(), a.amax()) if a.numel() else (0, 1)
    low, high = promote_arrays(*range)
    margin = 0.5 if low == high else 0
    edges = linspace(low - margin, high + margin, len(checked))
    edges = edges.double() if checked.dtype == np.float64 else edges
    # NumPy's own roundings decide in which bin a value on an edge falls.
    return edges - edges.detach() + operand(checked).to(edges.dtype)


def _histogram(columns: list[Tensor], edges: list[Tensor], density: Any, weights: Any) -> Tensor:
    shape = [len(each) - 1 for each in edges]
    place = columns[0].new_zeros(len(columns[0]), dtype=ops.dtypes["int64"])
    inside = place == 0
    for column, bounds, count in zip(columns, edges, shape, strict=True):
        column, bounds = promote_exactly(column.detach(), bounds.detach())
        found = ops.searchsorted(bounds, column, right=True) - 1
        inside = inside & (column >= bounds[0]) & (column <= bounds[-1])
        place = place * count + found.clamp(0, count - 1)
    shares = inside.long() if weights is None else ops.where(inside, operand(weights).flatten(), 0)
    counts = shares.new_zeros(math.prod(shape)).index_add(0, place, shares).reshape(shape)
    if not density:
        return counts
    counts = inexact(counts) / counts.sum()
    for dim, bounds in enumerate(edges):
        counts = counts / bounds.diff().reshape((-1,) + (1,) * (len(edges) - dim - 1))
    return counts


@implements("histogram")
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Tensor, Tensor]:
    (a,) = promote_exactly(a)
    edges = bin_edges(a, bins, range, weights)
    return _histogram([a.reshape(-1)], [edges], density, weights), edges


@implements("histogramdd")
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Tensor, list[Tensor]]:
    (points,) = promote_exactly(sample)
    is_table = isinstance(sample, (Tensor, np.ndarray)) and points.ndim == 2
    columns = list(points.t() if is_table else ops.atleast_2d(points))
    bins = [bins] * len(columns) if isinstance(bins, (int, np.integer)) else bins
    ranges = [None] * len(columns) if range is None else range
    edges = [bin_edges(*each) for each in zip(columns, bins, ranges, strict=True)]
    return inexact(_histogram(columns, edges, density, weights)), edges


@implements("histogram2d")
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None,
    weights: Any = None,
) -> tuple[Tensor, ...]:  # fmt: skip
    if not isinstance(bins, (int, np.integer)) and len(bins) != 2:
        bins = [bins, bins]
    counts, edges = histogramdd(promote_exactly(x, y), bins, range, density, weights)
    return counts, *edges
