"""Finding, telling apart and counting values."""

import math
from collections.abc import Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose
from cygrad._ops.arrays import adopt, module_of
from cygrad._ops.combinations.elementwise import as_operand

Found = Tensor | tuple[Tensor, ...]


def bisect(rows: Tensor, values: Tensor, right: bool) -> Tensor:
    """`searchsorted` from operators alone, for every row at once."""
    flat = values.reshape(-1) if rows.ndim == 1 else values
    length = rows.shape[-1]
    passed = ops.zeros_like(flat, dtype=ops.dtypes["int64"])
    for bit in reversed(range(length.bit_length())):
        further = (passed + (1 << bit)).clamp_max(length)
        edge = rows.gather(-1, further - 1)
        stops = (edge > flat) if right else (edge >= flat)
        passed = ops.where(stops, passed, further)
    return passed.reshape(values.shape)


def insertion_points(rows: Tensor, values: Tensor, right: bool) -> Tensor:
    if rows.ndim > 1 or rows.numel() == 0 or values.numel() == 0:
        return bisect(rows, values, right)
    side = "right" if right else "left"
    return adopt(module_of(rows).searchsorted(expose(rows), expose(values), side=side)).long()


def _promoted(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    dtype = ops.promote_types(first.dtype, second.dtype)
    return first.to(dtype), second.to(dtype)


def searchsorted(
    rows: Tensor,
    values: Tensor | float,
    out_int32: bool,
    right: bool,
    side: str | None,
    sorter: Tensor | None,
) -> Tensor:
    if side not in (None, "left", "right") or (right and side == "left"):
        raise RuntimeError(
            f"searchsorted(): side must be 'left' or 'right', and agree with right={right}, but "
            f"got {side!r}"
        )
    values = as_operand(values, rows)
    if rows.ndim == 0 or (rows.ndim > 1 and rows.shape[:-1] != values.shape[:-1]):
        raise RuntimeError(
            "searchsorted(): the sorted tensor must be 1-D, or match the values in all but the "
            f"last dimension, but got {list(rows.shape)} and {list(values.shape)}"
        )
    if sorter is not None:
        if sorter.shape != rows.shape:
            raise RuntimeError("searchsorted(): sorter must have the shape of the sorted tensor")
        rows = rows.gather(-1, sorter)
    found = ops._insertion_points(*_promoted(rows, values), right or side == "right")
    return found.int() if out_int32 else found


def bucketize(values: Tensor | float, boundaries: Tensor, out_int32: bool, right: bool) -> Tensor:
    if boundaries.ndim != 1:
        raise RuntimeError(f"bucketize(): boundaries must be 1-D, but got {boundaries.ndim}-D")
    return searchsorted(boundaries, values, out_int32, right, None, None)


def isin(elements: Tensor | float, tests: Tensor | float, invert: bool) -> Tensor:
    if not isinstance(tests, Tensor):
        if not isinstance(elements, Tensor):
            raise TypeError("isin(): one of the two arguments must be a tensor")
        return (elements != tests) if invert else (elements == tests)
    elements, tests = _promoted(as_operand(elements, tests), tests.reshape(-1))
    if len(tests) <= 8:
        found = (elements.unsqueeze(-1) == tests).any(-1)
    else:
        ordered = tests.sort()[0]
        # NaN equals nothing, but would mislead the search.
        places = ops._insertion_points(
            ordered.nan_to_num(math.inf, math.inf, -math.inf), elements, False
        )
        found = ordered.take(places.clamp_max(len(tests) - 1)) == elements
    return ~found if invert else found


def nonzero_static(tensor: Tensor, size: int, fill_value: int) -> Tensor:
    if size < 0:
        raise RuntimeError(f"nonzero_static: size must not be negative, but got {size}")
    wanted = ops.arange(size, device=tensor.device)
    if tensor.numel() == 0 or tensor.ndim == 0:
        return wanted.new_full((size, tensor.ndim), fill_value)
    places = ops._insertion_points((tensor != 0).reshape(-1).cumsum(0), wanted, True)
    rows = ops.stack(ops.unravel_index(places, tensor.shape), 1)
    return ops.where(places.unsqueeze(1) < tensor.numel(), rows, fill_value)


def _runs(
    tensor: Tensor, order: Tensor | None, inverse: bool, counts: bool, dim: int | None
) -> Found:
    """The first of each run of equal slices, when they are taken in `order`."""
    slices = tensor.reshape(-1) if dim is None else ops.atleast_1d(tensor).movedim(dim, 0)
    if order is not None:
        slices = slices.index_select(0, order)
    length = len(slices)
    changes = slices[1:] != slices[:-1]
    if slices.ndim > 1:
        changes = changes.flatten(1).any(1)
    is_start = ops.cat([changes.new_ones(min(length, 1)), changes])
    starts = is_start.nonzero().view(-1)
    found = [slices.index_select(0, starts).movedim(0, dim or 0)]
    if inverse:
        run = is_start.cumsum(0) - 1
        run = run if order is None else run.scatter(0, order, run)
        found.append(run.view(tensor.shape) if dim is None else run)
    if counts:
        found.append(ops.cat([starts, starts.new_full((1,), length)]).diff())
    return tuple(found) if inverse or counts else found[0]


def unique_consecutive(tensor: Tensor, inverse: bool, counts: bool, dim: int | None) -> Found:
    return _runs(tensor, None, inverse, counts, dim)


def lexical_order(rows: Tensor) -> Tensor:
    if rows.numel() == 0:
        return ops.arange(len(rows), device=rows.device)
    return adopt(module_of(rows).lexsort(expose(rows.t().flip(0).contiguous())))


def unique(tensor: Tensor, inverse: bool, counts: bool, dim: int | None) -> Found:
    if dim is None:
        return _runs(tensor, tensor.reshape(-1).argsort(), inverse, counts, dim)
    rows = ops.atleast_1d(tensor).movedim(dim, 0).unsqueeze(-1).flatten(1)
    return _runs(tensor, ops._lexical_order(rows), inverse, counts, dim)


def bin_counts(bins: Tensor, minlength: int) -> Tensor:
    if bins.ndim != 1 or minlength < 0 or (bins < 0).any():
        raise RuntimeError("bincount needs a 1-D tensor and a minlength that are not negative")
    if len(bins) == 0:
        return bins.new_zeros(minlength, dtype=ops.dtypes["int64"])
    return adopt(module_of(bins).bincount(expose(bins.long()), minlength=minlength)).long()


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


def _span(tensor: Tensor, bins: int, given: Sequence[float] | None) -> tuple[float, float]:
    if given is None:
        given = (tensor.min().item(), tensor.max().item()) if tensor.numel() else (0, 1)
    if bins <= 0 or len(given) != 2 or not -math.inf < given[0] <= given[1] < math.inf:
        raise RuntimeError(
            f"a histogram needs bins and a finite range in order, but got {bins} and {list(given)}"
        )
    return given[0], given[1]


def histc(tensor: Tensor, bins: int, low: float, high: float) -> Tensor:
    low, high = _span(tensor, bins, None if low == high else (low, high))
    if low == high:
        low, high = low - 1, high + 1
    inside = tensor[(tensor >= low) & (tensor <= high)]
    wide = inside if inside.dtype is ops.dtypes["float32"] else inside.double()
    places = ((wide - low) * bins / (high - low)).long().clamp(0, bins - 1)
    return bin_counts(places, bins).to(tensor.dtype)


def even_edges(tensor: Tensor, bins: int, given: Sequence[float] | None) -> Tensor:
    low, high = _span(tensor, bins, given)
    if low == high:
        low, high = low - 0.5, high + 0.5
    edges = ops.arange(bins + 1, dtype=ops.dtypes["float64"], device="cpu")
    edges.mul_(high - low).div_(bins).add_(low)[-1] = high
    return edges.to(tensor.device, tensor.dtype)


def histogram(
    tensor: Tensor, edges: Tensor, weight: Tensor | None, density: bool
) -> tuple[Tensor, Tensor]:
    if edges.ndim != 1 or len(edges) < 2 or edges.dtype is not tensor.dtype:
        raise RuntimeError(
            "histogram: bins must be 1-D, with two or more edges of the input's dtype"
        )
    if weight is not None and weight.shape != tensor.shape:
        raise RuntimeError("histogram: weight must have the shape of the input")
    values, bins = tensor.reshape(-1), len(edges) - 1
    # Bin 0 and the last one collect what lies outside.
    places = ops.where(values == edges[-1], bins, ops._insertion_points(edges, values, True))
    weights = ops.ones_like(values) if weight is None else weight.reshape(-1)
    sums = _sums_by_bin(places, weights, bins + 2)[1:-1]
    return (sums / sums.sum() / edges.diff() if density else sums).to(tensor.dtype), edges
