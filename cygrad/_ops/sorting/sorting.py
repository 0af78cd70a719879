"""Order along a dim. Sorts are stable, and NaN counts as larger than any number."""

import math
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose
from cygrad._ops import lines
from cygrad._ops.arrays import adopt, module_of
from cygrad._ops.checks import everywhere

Picked = tuple[Tensor, Tensor]
_SHORT_LINE = 32  # Up to this length, insertion is the fastest sort.


def _small_keys(array: Any) -> Any:
    """Integers within 32 bits that are in the order of the values, or None."""
    if array.dtype.kind != "f":
        fits = array.itemsize <= 4 or -(2**31) <= array.min() <= array.max() < 2**31
        return array if fits else None
    if array.itemsize > 4:
        return None
    with np.errstate(all="ignore"):
        values = np.add(array, 0, dtype=np.float32)  # Adding makes the two zeros one.
    values[np.isnan(values)] = np.nan
    bits = values.view(np.int32)
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def _ascending_order(tensor: Tensor, axis: int) -> Any:
    array = expose(tensor)
    # NumPy's vectorised sort is several times faster than its stable one, if there are no ties.
    if tensor.is_cpu and array.size >= 512 and array.shape[axis] < 2**32:
        rows = array.swapaxes(axis, -1)
        if (keys := _small_keys(rows)) is not None:
            packed = np.left_shift(keys, 32, dtype=np.int64, order="C")
            packed |= np.arange(rows.shape[-1])
            packed.sort()
            packed &= 0xFFFFFFFF
            return np.ascontiguousarray(packed.swapaxes(axis, -1))
        lined_up = tensor.transpose(axis, -1).contiguous()
        order = adopt(np.argsort(expose(lined_up)))
        ordered = expose(lined_up.gather(-1, order))
        if (ordered[..., 1:] > ordered[..., :-1]).all():
            return expose(order.transpose(axis, -1).contiguous(), True)
    return module_of(tensor).argsort(array, axis=axis, kind="stable")


def argsort(tensor: Tensor, dim: int, descending: bool) -> Tensor:
    axis = normalize_dim(dim, tensor.ndim)
    if tensor.numel() <= 1:
        return tensor.new_zeros(tensor.shape, dtype=ops.dtypes["int64"])
    if (length := tensor.size(axis)) <= _SHORT_LINE:
        found = lines.top_positions(tensor, length, axis, descending)
        if found is not None:
            return found
    if not descending:
        return adopt(_ascending_order(tensor, axis))
    # Reversing twice keeps equal values in their order.
    order = adopt(_ascending_order(tensor.flip(axis), axis))
    return tensor.shape[axis] - 1 - order.flip(axis)


def sort(tensor: Tensor, dim: int, descending: bool) -> Picked:
    order = ops._argsort(tensor, dim, descending)
    return tensor.gather(dim, order), order


def top_positions(tensor: Tensor, k: int, dim: int, largest: bool) -> Tensor:
    axis = normalize_dim(dim, tensor.ndim)
    length = tensor.shape[axis] if tensor.ndim else 1
    if not 0 <= k <= length:
        raise RuntimeError(f"selected index k out of range: k is {k}, and the length is {length}")
    if tensor.ndim == 0:
        return argsort(tensor, axis, largest)
    if k == 1 and largest:
        return tensor.max(axis, True)[1]
    if (found := lines.top_positions(tensor, k, axis, largest)) is not None:
        return found
    if k == 0 or 4 * k > length or tensor.numel() < 512:
        return argsort(tensor, axis, largest).narrow(axis, 0, k).contiguous()
    edge = length - k if largest else k - 1
    parted = adopt(module_of(tensor).argpartition(expose(tensor), edge, axis=axis))
    chosen = sort(parted.narrow(axis, edge if largest else 0, k), axis, False)[0]
    return chosen.gather(axis, argsort(tensor.gather(axis, chosen), axis, largest))


def topk(tensor: Tensor, k: int, dim: int, largest: bool) -> Picked:
    positions = ops._top_positions(tensor, k, dim, largest)
    return tensor.gather(dim, positions), positions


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


def kthvalue(tensor: Tensor, k: int, dim: int, keepdim: bool) -> Picked:
    rows = _with_elements(tensor, dim, "kthvalue")
    if not 1 <= k <= rows.size(dim):
        raise RuntimeError(f"kthvalue(): selected number k out of range for dimension {dim}")
    positions = lines.rank_position(rows, k - 1, dim)
    if positions is None:
        positions = ops._argsort(rows, dim, False).narrow(dim, k - 1, 1).contiguous()
    return _picked(tensor, positions, dim, keepdim)


def median_along(tensor: Tensor, dim: int, keepdim: bool, skip_nan: bool) -> Picked:
    rows = _with_elements(tensor, dim, "median")
    if (positions := lines.median_position(rows, dim, skip_nan)) is not None:
        return _picked(tensor, positions, dim, keepdim)
    numbers = (rows == rows).sum(dim, True)
    rank = (numbers - 1).clamp_min(0) // 2
    if not skip_nan:
        rank = ops.where(numbers < rows.size(dim), numbers, rank)
    return _picked(tensor, ops._argsort(rows, dim, False).gather(dim, rank), dim, keepdim)


def median(tensor: Tensor, skip_nan: bool) -> Tensor:
    if tensor.numel() == 0 and not tensor.is_floating_point():
        raise RuntimeError(f"the median of no elements is NaN, which {tensor.dtype} cannot hold")
    missing = int(tensor.isnan().sum())
    if missing == tensor.numel() or (missing and not skip_nan):
        return tensor.new_full((), math.nan)
    rank = (tensor.numel() - missing - 1) // 2
    parted = adopt(module_of(tensor).partition(expose(tensor.reshape(-1)), rank))
    return parted[rank].clone()


def median_by_sorting(tensor: Tensor, skip_nan: bool) -> Tensor:
    if tensor.numel() == 0:
        return tensor.sum() + math.nan
    return median_along(tensor.reshape(-1), 0, False, skip_nan)[0]


def mode(tensor: Tensor, dim: int, keepdim: bool) -> Picked:
    ordered, order = sort(_with_elements(tensor, dim, "mode").movedim(dim, -1), -1, False)
    places = ops.arange(ordered.shape[-1], device=tensor.device)
    run_starts = ops.where(ordered != ordered.roll(1, -1), places, 0).cummax(-1)[0]
    end_of_longest = (places - run_starts).argmax(-1, True)
    return _picked(tensor, order.gather(-1, end_of_longest).movedim(-1, dim), dim, keepdim)


def _ranks(ordered: Tensor, q: Tensor, skip_nan: bool) -> Tensor:
    """Where each quantile lies in each sorted row. In float64, for rows beyond 2 ** 24."""
    last = ordered.shape[-1] - 1
    if skip_nan:
        return q.double() * (last - ordered.isnan().sum(-1, True)).clamp_min(0)
    return ops.where(ordered[..., -1:].isnan(), last, q.double() * last)


def quantile(
    tensor: Tensor, q: Tensor | float, dim: int | None, keepdim: bool, how: str, skip_nan: bool
) -> Tensor:
    rounders = {"linear": ops.floor, "midpoint": ops.floor, "lower": ops.floor}
    rounders |= {"higher": ops.ceil, "nearest": ops.round}
    if how not in rounders:
        raise RuntimeError(f"quantile() interpolation must be one of {list(rounders)}, not {how!r}")
    if tensor.numel() == 0 or not tensor.is_floating_point():
        raise RuntimeError("quantile() needs a floating point tensor that is not empty")
    if not isinstance(q, Tensor):
        q = ops.full((), q, dtype=ops.dtypes["float64"], device=tensor.device)
    elif q.ndim > 1 or q.dtype is not tensor.dtype:
        raise RuntimeError("quantile() q must be a scalar or 1D tensor with the input's dtype")
    if not everywhere((q >= 0) & (q <= 1)):
        raise RuntimeError("quantile() q must be in the range [0, 1]")
    rows = tensor.reshape(-1) if dim is None else ops.atleast_1d(tensor).movedim(dim, -1)
    ordered = rows.sort()[0]
    ranks = _ranks(ordered, q.reshape(-1), skip_nan)
    if q.dtype is not ranks.dtype and ordered.shape[-1] <= 2**24:
        # A rank that is whole but for the rounding of q must not fall to the one below.
        ranks = ranks.float()
    below = rounders[how](ranks.detach())
    found = ordered.gather(-1, below.long())
    if how in ("linear", "midpoint"):
        above = ordered.gather(-1, ranks.detach().ceil().long())
        found = ops.lerp(found, above, (ranks - below).to(found.dtype) if how == "linear" else 0.5)
    shape = list(rows.shape[:-1])
    if keepdim and dim is None:
        shape = [1] * tensor.ndim
    elif keepdim and dim is not None and tensor.ndim:
        shape.insert(dim % tensor.ndim, 1)
    return found.movedim(-1, 0).reshape((*q.shape, *shape))
