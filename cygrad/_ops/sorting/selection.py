"""Top-k, ranks, medians and modes, in the order that `sort` gives."""

import math
from typing import Any

from cygrad._core.dispatch.host import on_arrays
from cygrad._core.registry import ops
from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.sorting.sorting import Picked, comparable, sort, unset_positions

_LONG_LINE = 2048  # From here on, NumPy's vectorised partition repays its call.


def _partition(xp: Any, out: Any, array: Any, k: int, axis: int, largest: bool) -> None:
    edge = array.shape[axis] - k if largest else k - 1
    parted = xp.argpartition(array, edge, axis=axis).swapaxes(axis, -1)
    out.swapaxes(axis, -1)[...] = xp.sort(parted[..., edge:] if largest else parted[..., :k])


def top_positions(tensor: Tensor, k: int, dim: int, largest: bool) -> Tensor:
    axis = normalize_dim(dim, tensor.ndim)
    if k < 1 or 4 * k > tensor.size(axis) or tensor.numel() < 512:
        return ops._argsort(tensor, axis, largest).narrow(axis, 0, k).contiguous()
    chosen = unset_positions(tensor, axis, k)
    on_arrays(_partition, (chosen,), (comparable(tensor),), k, axis, largest)
    return chosen.gather(axis, ops._argsort(tensor.gather(axis, chosen), axis, largest))


def topk(tensor: Tensor, k: int, dim: int, largest: bool) -> Picked:
    axis = normalize_dim(dim, tensor.ndim)
    length = tensor.shape[axis] if tensor.ndim else 1
    if not 0 <= k <= length:
        raise RuntimeError(f"selected index k out of range: k is {k}, and the length is {length}")
    if tensor.ndim == 0:
        return sort(tensor, axis, largest)
    if k == 1 and largest:
        values, positions = tensor.max(axis, True)
        return values, positions
    positions = ops._top_positions(tensor, k, axis, largest)
    return tensor.gather(axis, positions), positions


def _with_elements(tensor: Tensor, dim: int, name: str) -> Tensor:
    """The tensor with at least one dim, of which `dim` is not empty."""
    tensor = ops.atleast_1d(tensor)
    if tensor.size(dim) == 0:
        raise IndexError(f"{name}(): Expected reduction dim {dim} to have non-zero size.")
    return tensor


def _picked(tensor: Tensor, positions: Tensor, dim: int, keepdim: bool) -> Picked:
    if tensor.ndim == 0:
        return tensor.clone(), positions.squeeze(0)
    values = tensor.gather(dim, positions)
    return (values, positions) if keepdim else (values.squeeze(dim), positions.squeeze(dim))


def rank_positions(tensor: Tensor, rank: int | None, dim: int, skip_nan: bool) -> Tensor:
    """With no rank, of the lower median: of the numbers if `skip_nan`, and otherwise a NaN wins."""
    order = ops._argsort(tensor, dim, False)
    if rank is not None:
        return order.narrow(dim, rank, 1).clone()
    numbers = (tensor == tensor).sum(dim, True)
    middle = (numbers - 1).clamp_min(0) // 2
    if not skip_nan:
        middle = ops.where(numbers < tensor.size(dim), numbers, middle)
    return order.gather(dim, middle)


def kthvalue(tensor: Tensor, k: int, dim: int, keepdim: bool) -> Picked:
    rows = _with_elements(tensor, dim, "kthvalue")
    if not 1 <= k <= rows.size(dim):
        raise RuntimeError(f"kthvalue(): selected number k out of range for dimension {dim}")
    return _picked(tensor, ops._rank_positions(rows, k - 1, dim, False), dim, keepdim)


def median_along(tensor: Tensor, dim: int, keepdim: bool, skip_nan: bool) -> Picked:
    positions = ops._rank_positions(_with_elements(tensor, dim, "median"), None, dim, skip_nan)
    return _picked(tensor, positions, dim, keepdim)


def median_by_rank(tensor: Tensor, skip_nan: bool) -> Tensor:
    if tensor.numel():
        return median_along(tensor.reshape(-1), 0, False, skip_nan)[0]
    if not tensor.is_floating_point():
        raise RuntimeError(f"the median of no elements is NaN, which {tensor.dtype} cannot hold")
    return tensor.sum() + math.nan


def _middle(xp: Any, out: Any, array: Any, skip_nan: bool) -> None:
    missing = xp.count_nonzero(array != array)
    if missing == array.size or (missing and not skip_nan):
        out[...] = math.nan
    else:
        rank = (array.size - missing - 1) // 2
        out[...] = xp.partition(array, rank, axis=None)[rank]


def median(tensor: Tensor, skip_nan: bool) -> Tensor:
    if tensor.numel() < _LONG_LINE or not tensor.is_cpu:  # Counting NaN would stall a device.
        return median_by_rank(tensor, skip_nan)
    out = tensor.new_empty(())
    on_arrays(_middle, (out,), (tensor,), skip_nan)
    return out


def mode_positions(rows: Tensor, ordered: Tensor) -> Tensor:
    places = ops.arange(rows.size(-1), device=rows.device)
    run_starts = ops.where(ordered != ordered.roll(1, -1), places, 0).cummax(-1)[0]
    commonest = ordered.gather(-1, (places - run_starts).argmax(-1, True))
    return ops.where(ops._same(rows, commonest), places, 0).amax(-1, True)


def mode(tensor: Tensor, dim: int, keepdim: bool) -> Picked:
    rows = _with_elements(tensor, dim, "mode").movedim(dim, -1)
    positions = ops._mode_positions(rows, ops._sorted_rows(rows))
    return _picked(tensor, positions.movedim(-1, dim), dim, keepdim)
