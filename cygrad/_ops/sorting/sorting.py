"""Sorts along a dim. They are stable, and NaN counts as larger than any number."""

from typing import Any

import numpy as np

from cygrad._core.dispatch.host import on_arrays
from cygrad._core.registry import ops
from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.indexing.index_gradients import gather_backward

Picked = tuple[Tensor, Tensor]
_WIDENED_AT_ONCE = 1 << 18
_INFINITIES = {"float16": 0x7C00, "bfloat16": 0x7F80, "float32": 0xFF << 23, "float64": 0x7FF << 52}


def unset_positions(tensor: Tensor, dim: int, count: int | None = None) -> Tensor:
    """Room for `count` positions along `dim`, or for all."""
    shape = list(tensor.shape)
    if shape and count is not None:
        shape[normalize_dim(dim, len(shape))] = count
    return tensor.new_empty(shape, dtype=ops.dtypes["int64"])


def comparable(tensor: Tensor) -> Tensor:
    """What to give NumPy or CuPy to sort. CuPy misplaces NaN and denormals, so it gets integers."""
    if not (tensor.is_cuda and tensor.is_floating_point()):
        return tensor
    bits = 8 * tensor.itemsize
    infinity = _INFINITIES[str(tensor.dtype).rpartition(".")[2]]
    return ops._order_keys(tensor.view(ops.dtypes[f"int{bits}"]), (1 << bits - 1) - 1, infinity)


def _small_keys(array: Any) -> Any:
    """Integers within 32 bits that are in the order of the values, or None."""
    if array.dtype.kind != "f":
        fits = np.can_cast(array.dtype, np.int32) or -(2**31) <= array.min() <= array.max() < 2**31
        return array if fits else None
    if array.itemsize > 4:
        return None
    with np.errstate(all="ignore"):
        values = np.add(array, 0, dtype=np.float32)  # Adding makes the two zeros one.
    values[np.isnan(values)] = np.nan
    bits = values.view(np.int32)
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def _order_without_ties(order: Any, rows: Any, descending: bool) -> bool:
    """Tries NumPy's vectorised sort, which is several times faster than its stable one."""
    if (keys := _small_keys(rows)) is not None:
        packed = order if order.flags.c_contiguous else np.empty(order.shape, np.int64)
        np.left_shift(keys, 32, out=packed, dtype=np.int64)
        if descending:
            packed ^= -1 << 32
        packed |= np.arange(rows.shape[-1], dtype=np.uint32)
        packed.sort()
        np.bitwise_and(packed, 0xFFFFFFFF, out=order)
        return True
    rows = np.ascontiguousarray(rows)
    found = np.argsort(rows)
    order[...] = found[..., ::-1] if descending else found
    found += np.arange(0, rows.size, rows.shape[-1]).reshape(*rows.shape[:-1], 1)
    ordered = rows.take(found)
    return bool((ordered[..., 1:] > ordered[..., :-1]).all())


def _order(xp: Any, out: Any, array: Any, axis: int, descending: bool) -> None:
    order, rows = out.swapaxes(axis, -1), array.swapaxes(axis, -1)
    is_long = array.size >= 512 and rows.shape[-1] < 2**32
    if xp is np and is_long and _order_without_ties(order, rows, descending):
        return
    if descending:  # Reversing twice keeps equal values in their order.
        order[..., ::-1] = rows.shape[-1] - 1 - xp.argsort(rows[..., ::-1], axis=-1, kind="stable")
    else:
        order[...] = xp.argsort(rows, axis=-1, kind="stable")


def argsort(tensor: Tensor, dim: int, descending: bool) -> Tensor:
    axis, order = normalize_dim(dim, tensor.ndim), unset_positions(tensor, dim)
    if tensor.numel() <= 1:
        return order.zero_()
    on_arrays(_order, (order,), (comparable(tensor),), axis, descending)
    return order


def sort(tensor: Tensor, dim: int, descending: bool) -> Picked:
    order = ops._argsort(tensor, dim, descending)
    return tensor.gather(dim, order), order


def picked_backward(
    grad: Tensor, indices: Tensor, shape: tuple[int, ...], dim: int, keepdim: bool
) -> Tensor:
    """The gradient of `sort`, and of all else that gives values with their indices along a dim."""
    if shape and not keepdim:
        grad, indices = grad.unsqueeze(dim), indices.unsqueeze(dim)
    return gather_backward(grad, shape, dim, indices)


def _sort_rows(xp: Any, out: Any) -> None:
    if xp is not np:
        out[...] = xp.sort(out)
    elif out.itemsize >= 4:
        out.sort()
    else:  # NumPy vectorises only wider sorts on most processors.
        rows = out.reshape(-1, out.shape[-1])
        step = max(_WIDENED_AT_ONCE // out.shape[-1], 1)
        for start in range(0, len(rows), step):
            wide = rows[start : start + step].astype("f4" if out.dtype.kind == "f" else "i4")
            wide.sort()
            rows[start : start + step] = wide


def sorted_rows(tensor: Tensor) -> Tensor:
    """The values alone, in order along the last dim."""
    if tensor.is_cuda and tensor.is_floating_point():
        return sort(tensor, -1, False)[0].contiguous()
    out = tensor.new_empty(tensor.shape).copy_(tensor)
    if tensor.numel() > 1:
        on_arrays(_sort_rows, (out,), ())
    return out
