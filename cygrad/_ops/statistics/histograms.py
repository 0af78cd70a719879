"""Counts, and sums of weights, in bins."""

import math
from collections.abc import Sequence
from typing import Any

from cygrad._core.dispatch.host import on_arrays
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.checks import require


def _count(xp: Any, out: Any, bins: Any) -> None:
    out[...] = xp.bincount(bins, minlength=len(out))


def bin_counts(bins: Tensor, minlength: int) -> Tensor:
    if bins.ndim != 1 or minlength < 0 or (len(bins) and bins.min() < 0):
        raise RuntimeError("bincount needs a 1-D tensor and a minlength that are not negative")
    if len(bins) == 0:
        return bins.new_zeros(minlength, dtype=ops.dtypes["int64"])
    counts = bins.new_empty(max(int(bins.max()) + 1, minlength), dtype=ops.dtypes["int64"])
    on_arrays(_count, (counts,), (bins.long(),))
    return counts


def _sums_by_bin(bins: Tensor, weights: Tensor, length: int) -> Tensor:
    wide = weights.double()
    return wide.new_zeros(length).index_add(0, bins.long(), wide)


def bincount(bins: Tensor, weights: Tensor | None, minlength: int) -> Tensor:
    counts = ops._bin_counts(bins, minlength)
    if weights is None:
        return counts
    if weights.shape != bins.shape:
        raise RuntimeError("bincount: weights should be 1-d and have the same length as input")
    sums = _sums_by_bin(bins, weights, len(counts))
    return sums.float() if weights.dtype is ops.dtypes["float32"] else sums


def _check_bins(bins: int) -> None:
    if bins <= 0:
        raise RuntimeError(f"a histogram needs bins, but got {bins}")


def _span(tensor: Tensor, given: Sequence[float] | None, margin: float) -> tuple[Tensor, Tensor]:
    """The ends in float64, by default those of the data. Equal ones move apart by the margin."""
    message = "a histogram needs a finite range in order"
    if given is None and tensor.numel():
        low, high = tensor.amin().double(), tensor.amax().double()
        require(low.isfinite() & high.isfinite(), RuntimeError, message, waits=True)
    else:
        given = (0, 1) if given is None else given
        if len(given) != 2 or not -math.inf < given[0] <= given[1] < math.inf:
            raise RuntimeError(f"{message}, but got {list(given)}")
        wide = ops.dtypes["float64"]
        low, high = (ops.full((), float(end), dtype=wide, device=tensor.device) for end in given)
    is_point = low == high
    return ops.where(is_point, low - margin, low), ops.where(is_point, high + margin, high)


def unset_counts(tensor: Tensor, bins: int) -> Tensor:
    _check_bins(bins)
    return tensor.new_empty(bins)


def histc(tensor: Tensor, bins: int, first: float, last: float) -> Tensor:
    _check_bins(bins)
    low, high = _span(tensor, None if first == last else (first, last), 1)
    values = (tensor if tensor.dtype is ops.dtypes["float32"] else tensor.double()).reshape(-1)
    places = ((values - low) * bins / (high - low)).nan_to_num().clamp(0, bins).long()
    places = ops.where((values >= low) & (values <= high), places.clamp_max(bins - 1), bins)
    counts = _sums_by_bin(places, ops.ones_like(values), bins + 1)
    return counts[:-1].to(tensor.dtype, copy=True)


def even_edges(tensor: Tensor, bins: int, given: Sequence[float] | None) -> Tensor:
    _check_bins(bins)
    low, high = _span(tensor, given, 0.5)
    edges = ops.arange(bins + 1, dtype=ops.dtypes["float64"], device=tensor.device)
    edges.mul_(high - low).div_(bins).add_(low)[-1] = high
    return edges.to(tensor.dtype)


def _places(values: Tensor, edges: Tensor) -> Tensor:
    """Bins count from 1. Bin 0 and the one after the last collect what lies outside."""
    values = values.reshape(-1)
    passed = ops._insertion_points(edges, values, True)
    return ops.where(values == edges[-1], len(edges) - 1, passed)


def unset_sums(edges: Tensor) -> Tensor:
    return edges.new_empty(len(edges) - 1, dtype=ops.dtypes["float64"])


def sums_between(values: Tensor, edges: Tensor, weight: Tensor | None) -> Tensor:
    weights = ops.ones_like(values) if weight is None else weight
    return _sums_by_bin(_places(values, edges), weights.reshape(-1), len(edges) + 1)[1:-1].clone()


def weight_backward(grad: Tensor, values: Tensor, edges: Tensor) -> Tensor:
    outside = grad.new_zeros(1)
    padded = ops.cat([outside, grad, outside])
    return padded.index_select(0, _places(values, edges)).view(values.shape)


def histogram(
    tensor: Tensor, edges: Tensor, weight: Tensor | None, density: bool
) -> tuple[Tensor, Tensor]:
    if edges.ndim != 1 or len(edges) < 2 or edges.dtype is not tensor.dtype:
        raise RuntimeError(
            "histogram: bins must be 1-D, with two or more edges of the input's dtype"
        )
    if weight is not None and weight.shape != tensor.shape:
        raise RuntimeError("histogram: weight must have the shape of the input")
    sums = ops._sums_between(tensor, edges, weight)
    return (sums / sums.sum() / edges.diff() if density else sums).to(tensor.dtype), edges
