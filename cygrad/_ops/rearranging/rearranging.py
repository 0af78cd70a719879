"""Moving and repeating the elements of one tensor."""

import math
from collections.abc import Sequence
from typing import Any

from cygrad._core.dispatch.host import on_arrays
from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.formats import contiguous_format
from cygrad._core.tensor.geometry import Geometry, geometry_of
from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.levels import levels_in
from cygrad._ops.copies.shapes import distinct_dims


def unflatten(tensor: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    if tensor.ndim == 0 or not sizes:
        raise RuntimeError("unflatten needs a tensor with a dimension, and at least one size")
    shape, dim = tensor.shape, normalize_dim(dim, tensor.ndim)
    known = math.prod(size for size in sizes if size != -1)
    lengths = [shape[dim] // known if size == -1 and known else size for size in sizes]
    if sizes.count(-1) > 1 or min(lengths) < 0 or math.prod(lengths) != shape[dim]:
        raise RuntimeError(
            f"unflatten: Provided sizes {list(sizes)} don't multiply up to the size of dim {dim} "
            f"({shape[dim]}) in the input tensor"
        )
    return tensor.view((*shape[:dim], *lengths, *shape[dim + 1 :]))


def reinterpret(tensor: Tensor, dtype: DType) -> Tensor:
    if dtype is tensor.dtype:
        return ops.alias(tensor)
    if levels_in(tensor):
        raise RuntimeError("vmap: a batched tensor cannot be viewed in another dtype")
    shape, strides, offset, old = geometry_of(tensor)
    if dtype.itemsize != old.itemsize:
        steps = [length * old.itemsize for length in (*strides[:-1], *shape[-1:])]
        if strides[-1:] != (1,) or any(each % dtype.itemsize for each in (*steps, offset)):
            raise RuntimeError(
                f"to view {old} as {dtype}, the last dimension must have stride 1, and its length, "
                "the other strides and the storage offset must span whole new elements"
            )
        *outer, length = (each // dtype.itemsize for each in steps)
        shape, strides = (*shape[:-1], length), (*outer, 1)
    return ops._strided_view(tensor.detach(), Geometry(shape, strides, offset, dtype))


def roll(tensor: Tensor, shifts: Sequence[int], dims: Sequence[int] | None) -> Tensor:
    dims = dims or ()
    if len(shifts) != max(len(dims), 1):
        raise RuntimeError(
            f"roll: shifts and dimensions must align. shifts: {len(shifts)}, dims: {len(dims)}"
        )
    if not dims:
        return roll(tensor.reshape(-1), shifts, (0,)).view(tensor.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        length = tensor.size(dim)
        moved = shift % length if length else 0
        head, tail = tensor.split_with_sizes((length - moved, moved), dim)
        tensor = ops.cat([tail, head], dim)
    return tensor


def negated(numbers: Sequence[int]) -> list[int]:
    return [-number for number in numbers]


def rot90(tensor: Tensor, k: int, dims: Sequence[int]) -> Tensor:
    if len(dims) != 2 or tensor.ndim < 2 or not all(-tensor.ndim <= d < tensor.ndim for d in dims):
        raise RuntimeError(
            f"rot90 needs two dims of the tensor, but got {list(dims)} for a {tensor.ndim}-D one"
        )
    first, second = distinct_dims(dims, tensor.ndim)
    if k % 2:
        return tensor.flip(second if k % 4 == 1 else first).transpose(first, second)
    return tensor.flip(first, second) if k % 4 else tensor.clone(memory_format=contiguous_format)


def flip_existing(tensor: Tensor, dim: int) -> Tensor:
    if tensor.ndim <= dim:
        raise RuntimeError(f"Input must be >= {dim + 1}-d.")
    return tensor.flip(dim)


def _check_output_size(output_size: int | None, actual: int) -> None:
    if output_size not in (None, actual):
        raise RuntimeError(
            f"repeat_interleave: output_size is {output_size}, but the repeats add up to {actual}"
        )


def _check_repeats(xp: Any, repeats: Any, output_size: int | None) -> None:
    if repeats.size and repeats.min() < 0:
        raise RuntimeError("repeats can not be negative")
    if output_size is not None:
        _check_output_size(output_size, int(repeats.sum(dtype=xp.int64)))


def repeated_positions(repeats: Tensor, output_size: int | None) -> Tensor:
    if repeats.ndim != 1 or repeats.dtype not in (ops.dtypes["int64"], ops.dtypes["int32"]):
        raise RuntimeError("repeat_interleave: repeats must be a 1-D tensor of int32 or int64")
    on_arrays(_check_repeats, (), (repeats,), output_size)
    ends = repeats.cumsum(0)
    total = int(ends[-1:].sum()) if output_size is None else output_size
    # A position is the number of runs that have ended so far.
    ended = repeats.new_zeros(total + 1).index_put_((ends,), repeats.new_ones(()), accumulate=True)
    return ended[:total].cumsum(0, dtype=repeats.dtype)


def repeat_each(tensor: Tensor, repeats: int, dim: int | None, output_size: int | None) -> Tensor:
    if repeats < 0:
        raise RuntimeError("repeats can not be negative")
    if dim is None:
        tensor, dim = tensor.reshape(-1), 0
    _check_output_size(output_size, tensor.size(dim) * repeats)
    shape, dim = tensor.shape, dim % tensor.ndim
    spread = tensor.unsqueeze(dim + 1).expand((*shape[: dim + 1], repeats, *shape[dim + 1 :]))
    return spread.clone(memory_format=contiguous_format).flatten(dim, dim + 1)


def repeat_by(tensor: Tensor, repeats: Tensor, dim: int | None, output_size: int | None) -> Tensor:
    if dim is None:
        tensor, dim = tensor.reshape(-1), 0
    length = tensor.size(dim)
    if repeats.shape not in ((), (1,), (length,)):
        raise RuntimeError(
            "repeats must have the same size as input along dim, but got shape "
            f"{list(repeats.shape)} for a length of {length}"
        )
    positions = ops.repeat_interleave(repeats.expand(length), output_size=output_size)
    return tensor.index_select(dim, positions)


def unravel_index(indices: Tensor, shape: Sequence[int]) -> tuple[Tensor, ...]:
    if indices.is_floating_point() or indices.is_complex() or indices.dtype is ops.dtypes["bool"]:
        raise TypeError(f"unravel_index expects integer indices, but got {indices.dtype}")
    if min(shape, default=0) < 0:
        raise ValueError(f"a shape cannot have a negative length, but got {list(shape)}")
    indices = indices.long()
    return tuple(indices // math.prod(shape[dim + 1 :]) % size for dim, size in enumerate(shape))
