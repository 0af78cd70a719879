"""Finding values in sorted rows, in which NaN is above every number."""

from typing import Any

from cygrad._core.dispatch.host import on_arrays
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.combinations.elementwise import as_operand
from cygrad._ops.sorting.sorting import comparable


def bisect(rows: Tensor, values: Tensor, right: bool) -> Tensor:
    """`searchsorted` from operators alone, for every row at once."""
    flat = values.reshape(-1) if rows.ndim == 1 else values
    length, missing = rows.shape[-1], flat.isnan()
    passed = ops.zeros_like(flat, dtype=ops.dtypes["int64"])
    for bit in reversed(range(length.bit_length())):
        further = (passed + (1 << bit)).clamp_max(length)
        edge = rows.gather(-1, further - 1)
        passes = (edge <= flat) | missing if right else (edge < flat) | (missing & (edge == edge))
        passed = ops.where(passes, further, passed)
    return passed.reshape(values.shape)


def _search(xp: Any, out: Any, rows: Any, values: Any, side: str) -> None:
    out[...] = xp.searchsorted(rows, values, side=side)


def insertion_points(rows: Tensor, values: Tensor, right: bool) -> Tensor:
    if rows.ndim > 1 or rows.numel() == 0 or values.numel() == 0:
        return bisect(rows, values, right)
    out = values.new_empty(values.shape, dtype=ops.dtypes["int64"])
    on_arrays(_search, (out,), (comparable(rows), comparable(values)), "right" if right else "left")
    return out


def _promoted(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    if first.dtype is second.dtype:
        return first, second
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
    return ops._is_among(elements, ops._sorted_rows(tests), invert)


def unset_flags(tensor: Tensor) -> Tensor:
    return tensor.new_empty(tensor.shape, dtype=ops.dtypes["bool"])


def is_among(elements: Tensor, ordered: Tensor, invert: bool) -> Tensor:
    if len(ordered) <= 8:
        found = (elements.unsqueeze(-1) == ordered).any(-1)
    else:
        places = ops._insertion_points(ordered, elements, False)
        found = ordered.take(places.clamp_max(len(ordered) - 1)) == elements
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
