"""The distinct values or slices of a tensor."""

from typing import Any

import numpy as np

from cygrad._core.dispatch.host import on_arrays
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.sorting.sorting import comparable

Found = Tensor | tuple[Tensor, ...]
_MOST_KEYS = 256  # NumPy's `lexsort` takes kilobytes for each.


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


def _as_strings(rows: Any) -> Any:
    """A string of bytes for each row, which compare as the rows do."""
    unsigned, sign = f"u{rows.itemsize}", 1 << (8 * rows.itemsize - 1)
    words = rows.copy()
    bits = words.view(unsigned)
    if rows.dtype.kind == "f":
        words[rows == 0] = 0
        words[rows != rows] = np.nan
        bits ^= (bits >= sign) * bits.dtype.type(sign - 1)
    if rows.dtype.kind in "fi":
        bits ^= bits.dtype.type(sign)
    return bits.astype(f">{unsigned}").view(f"V{rows[0].nbytes}")[:, 0]


def _lexsort(xp: Any, out: Any, rows: Any) -> None:
    if xp is np and rows.shape[1] > _MOST_KEYS:
        out[...] = _as_strings(rows).argsort(kind="stable")
    else:
        out[...] = xp.lexsort(xp.ascontiguousarray(rows.T[::-1]))


def lexical_order(rows: Tensor) -> Tensor:
    if rows.numel() == 0:
        return ops.arange(len(rows), device=rows.device)
    order = rows.new_empty(len(rows), dtype=ops.dtypes["int64"])
    on_arrays(_lexsort, (order,), (comparable(rows),))
    return order


def unique(tensor: Tensor, inverse: bool, counts: bool, dim: int | None) -> Found:
    if dim is None:
        return _runs(tensor, tensor.reshape(-1).argsort(), inverse, counts, dim)
    rows = ops.atleast_1d(tensor).movedim(dim, 0).unsqueeze(-1).flatten(1)
    return _runs(tensor, ops._lexical_order(rows), inverse, counts, dim)
