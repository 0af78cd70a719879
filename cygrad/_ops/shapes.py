"""Rearrangements that are a few views and a copy."""

from collections.abc import Sequence

from cygrad._core.formats import contiguous_format
from cygrad._core.registry import ops
from cygrad._core.size import normalize_dim
from cygrad._core.tensor import Tensor


def distinct_dims(dims: Sequence[int], ndim: int) -> list[int]:
    found = [normalize_dim(dim, ndim) for dim in dims]
    for dim in found:
        if found.count(dim) > 1:
            raise RuntimeError(f"dim {dim} appears multiple times in the list of dims")
    return found


def flip(tensor: Tensor, dims: Sequence[int]) -> Tensor:
    for dim in distinct_dims(dims, tensor.ndim):
        if tensor.ndim:
            tensor = ops.slice(tensor, dim, None, None, -1)
    return tensor.clone()


def movedim(tensor: Tensor, source: Sequence[int], destination: Sequence[int]) -> Tensor:
    if len(source) != len(destination):
        raise RuntimeError(
            f"movedim: source {list(source)} and destination {list(destination)} must have the "
            "same number of dims"
        )
    source, destination = (distinct_dims(dims, tensor.ndim) for dims in (source, destination))
    if tensor.ndim == 0:
        return ops.alias(tensor)
    order = [dim for dim in range(tensor.ndim) if dim not in source]
    for place, dim in sorted(zip(destination, source, strict=True)):
        order.insert(place, dim)
    return tensor.permute(order)


def _interleaved(first: Sequence[int], second: Sequence[int]) -> list[int]:
    return [length for pair in zip(first, second, strict=True) for length in pair]


def repeat(tensor: Tensor, repeats: Sequence[int]) -> Tensor:
    if len(repeats) < tensor.ndim or min(repeats, default=0) < 0:
        raise RuntimeError(
            f"repeat needs a count, not negative, for each of the {tensor.ndim} dimensions of the "
            f"tensor, but got {list(repeats)}"
        )
    shape = (1,) * (len(repeats) - tensor.ndim) + tensor.shape
    tiles = tensor.reshape(_interleaved([1] * len(shape), shape)).expand(
        _interleaved(repeats, shape)
    )
    repeated = [count * length for count, length in zip(repeats, shape, strict=True)]
    return tiles.clone(memory_format=contiguous_format).view(repeated)


def repeat_backward(grad: Tensor, shape: tuple[int, ...], repeats: Sequence[int]) -> Tensor:
    if not repeats:
        return grad
    padded = (1,) * (len(repeats) - len(shape)) + shape
    tiles = grad.reshape(_interleaved(repeats, padded))
    return tiles.sum(tuple(range(0, tiles.ndim, 2))).reshape(shape)


def sum_to_size(tensor: Tensor, size: tuple[int, ...]) -> Tensor:
    shape = tensor.shape
    extra = len(shape) - len(size)
    if extra < 0 or any(length not in (1, shape[extra + i]) for i, length in enumerate(size)):
        raise RuntimeError(f"size {list(size)} is not expandable to size {list(shape)}.")
    dims = [dim for dim in range(len(shape)) if dim < extra or size[dim - extra] != shape[dim]]
    return tensor.sum(dims, keepdim=True).view(size) if dims else tensor


def real(tensor: Tensor) -> Tensor:
    return ops.view_as_real(tensor).select(-1, 0) if tensor.is_complex() else tensor


def imag(tensor: Tensor) -> Tensor:
    if not tensor.is_complex():
        raise RuntimeError("imag is not implemented for tensors with non-complex dtypes.")
    return ops.view_as_real(tensor).select(-1, 1)
