"""Putting several tensors together, and cutting one into several."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cygrad._core.dispatch.host import on_arrays
from cygrad._core.registry import ops
from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor

_MOST_PARTS = 1 << 20  # Each is an object, however little it holds.


def at_least(tensor: Tensor, ndim: int) -> Tensor:
    while tensor.ndim < ndim:
        tensor = tensor.unsqueeze(0 if tensor.ndim < 2 else 2)
    return tensor


def stack_at_least(tensors: Sequence[Tensor], ndim: int, dim: int) -> Tensor:
    return ops.cat([at_least(tensor, ndim) for tensor in tensors], dim)


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    return stack_at_least(tensors, 1, 1 if tensors and tensors[0].ndim > 1 else 0)


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    return ops.cat([each if each.ndim > 1 else each.reshape(-1, 1) for each in tensors], 1)


def meshgrid(tensors: Sequence[Tensor], indexing: str | None) -> tuple[Tensor, ...]:
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f"meshgrid: indexing must be 'xy' or 'ij', but got {indexing!r}")
    if not tensors or any(tensor.ndim > 1 for tensor in tensors):
        raise RuntimeError("meshgrid expects at least one tensor, and only 0-D or 1-D ones")
    if len({(tensor.dtype, tensor.device) for tensor in tensors}) > 1:
        raise RuntimeError("meshgrid expects all tensors to have the same dtype and device")
    dims = list(range(len(tensors)))
    if indexing == "xy":
        dims[:2] = dims[1::-1]
    shape = [tensors[dim].numel() for dim in dims]
    return tuple(
        tensor.reshape([length if i == dim else 1 for i, length in enumerate(shape)]).expand(shape)
        for tensor, dim in zip(tensors, dims, strict=True)
    )


def cartesian_prod(tensors: Sequence[Tensor]) -> Tensor:
    if any(tensor.ndim != 1 for tensor in tensors):
        raise RuntimeError("cartesian_prod expects 1-D tensors")
    if len(tensors) == 1:
        return tensors[0]
    return ops.stack(meshgrid(tensors, "ij"), -1).flatten(0, -2)


def _list_choices(xp: Any, out: Any, length: int, with_replacement: bool) -> None:
    ways = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    chosen = itertools.chain.from_iterable(ways(range(length), out.shape[1]))
    out[...] = xp.asarray(np.fromiter(chosen, np.int64, out.size).reshape(out.shape))


def combinations(tensor: Tensor, r: int, with_replacement: bool) -> Tensor:
    if tensor.ndim != 1 or r < 0:
        raise RuntimeError(
            f"combinations expects a 1-D tensor and r >= 0, but got {tensor.ndim}-D and r={r}"
        )
    if r == 0:
        return tensor.new_empty(0)
    length = len(tensor)
    if r == 2:
        pairs = ops.triu_indices(length, length, 0 if with_replacement else 1, device=tensor.device)
        return tensor[pairs.t().contiguous()]
    pool = length + r - 1 if with_replacement else length
    if r > pool:
        return tensor[:0, None].expand(0, r).clone()
    if min(r, pool - r) > 64 or (count := math.comb(pool, r)) * r >= 1 << 60:
        raise RuntimeError(f"combinations: there are too many ways to choose {r} of {length}")
    if length == 1:
        return tensor.repeat(1, r)
    chosen = ops.empty((count, r), dtype=ops.dtypes["int64"], device=tensor.device)
    on_arrays(_list_choices, (chosen,), (), length, with_replacement)
    return tensor[chosen]


def _length_to_split(tensor: Tensor, dim: int) -> int:
    if tensor.ndim == 0:
        raise RuntimeError("tensor_split expected at least a 1-dimensional tensor")
    return tensor.shape[normalize_dim(dim, tensor.ndim)]


def split_at(tensor: Tensor, indices: Sequence[int], dim: int) -> tuple[Tensor, ...]:
    bounds = (0, *indices, _length_to_split(tensor, dim))
    return tuple(ops.slice(tensor, dim, start, end) for start, end in itertools.pairwise(bounds))


def split_evenly(tensor: Tensor, sections: int, dim: int) -> tuple[Tensor, ...]:
    if sections <= 0:
        raise RuntimeError(f"number of sections must be larger than 0, got {sections}")
    if sections > _MOST_PARTS:
        raise RuntimeError(f"tensor_split makes {_MOST_PARTS} sections at most, not {sections}")
    size, longer = divmod(_length_to_split(tensor, dim), sections)
    return split_at(tensor, [i * size + min(i, longer) for i in range(1, sections)], dim)


def split_by_tensor(tensor: Tensor, where: Tensor, dim: int) -> tuple[Tensor, ...]:
    if where.ndim > 1 or where.dtype is not ops.dtypes["int64"]:
        raise RuntimeError(
            "tensor_split expected a 0-D or 1-D tensor of int64, but got a "
            f"{where.ndim}-D tensor of {where.dtype}"
        )
    return ops.tensor_split(tensor, where.tolist(), dim)


def split_named(tensor: Tensor, where: int | Sequence[int], name: str) -> tuple[Tensor, ...]:
    """`hsplit`, `vsplit` or `dsplit`."""
    least, dim = {"hsplit": (1, int(tensor.ndim > 1)), "vsplit": (2, 0), "dsplit": (3, 2)}[name]
    if tensor.ndim < least:
        raise RuntimeError(f"{name} needs at least {least} dimensions, but got {tensor.ndim}")
    if isinstance(where, int) and (where == 0 or tensor.shape[dim] % where):
        raise RuntimeError(
            f"{name}: dimension {dim} of size {tensor.shape[dim]} is not divisible by {where}"
        )
    return ops.tensor_split(tensor, where, dim)


def with_own_version(tensor: Tensor) -> Tensor:
    return tensor.data


def untied(views: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """The same memory and gradients, in tensors that autograd does not know as views."""
    return tuple(map(ops._untied, views))
