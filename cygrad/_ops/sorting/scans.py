"""Running results along a dim, and their gradients, which neither divide nor look at the data."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.arrays import on_exact_arrays
from cygrad._ops.precision import widened

Combine = Callable[[Tensor, Tensor], Tensor]


def by_doubling(tensor: Tensor, dim: int, combine: Combine, keys: Tensor | None = None) -> Tensor:
    """A scan from operators alone. With sorted `keys`, it starts again wherever they change."""
    length, reach = tensor.shape[dim], 1
    while reach < length:
        rest = length - reach
        done, later = tensor.split_with_sizes((reach, rest), dim)
        combined = combine(tensor.narrow(dim, 0, rest), later)
        if keys is not None:
            same_run = keys.narrow(dim, 0, rest) == keys.narrow(dim, reach, rest)
            combined = ops.where(same_run, combined, later)
        tensor, reach = ops.cat([done, combined], dim), 2 * reach
    return tensor


def unset_extremes(tensor: Tensor) -> tuple[Tensor, Tensor]:
    return tensor.new_empty(tensor.shape), tensor.new_empty(tensor.shape, dtype=ops.dtypes["int64"])


def running_extreme(tensor: Tensor, dim: int, largest: bool) -> tuple[Tensor, Tensor]:
    axis = normalize_dim(dim, tensor.ndim)
    if tensor.numel() <= 1 or tensor.shape[axis] == 1:
        return tensor.clone(), tensor.new_zeros(tensor.shape, dtype=ops.dtypes["int64"])
    values = by_doubling(tensor, axis, ops.maximum if largest else ops.minimum)
    places = ops.arange(tensor.shape[axis], device=tensor.device)
    places = places.view(-1, *[1] * (tensor.ndim - axis - 1))
    reached = ops.where((tensor == values) | tensor.isnan(), places, 0)
    return values, by_doubling(reached, axis, ops.maximum)


def accumulated_as(tensor: Tensor, dtype: DType | None) -> Tensor:
    if dtype is not None:
        return tensor.to(dtype)
    return tensor if tensor.is_floating_point() or tensor.is_complex() else tensor.long()


def _accumulate(xp: Any, out: Any, values: Any, name: str, axis: int) -> None:
    # A running result is not pairwise, so it needs the width.
    wide = {"c": "complex128", "f": "float64"}.get(values.dtype.kind, "int64")
    with np.errstate(all="ignore"):
        out[...] = getattr(xp, name)(values, axis=axis, dtype=wide)


def running(tensor: Tensor, dim: int, name: str, backwards: bool) -> Tensor:
    """NumPy's or CuPy's `cumsum` or `cumprod`."""
    axis = normalize_dim(dim, tensor.ndim)
    if tensor.numel() <= 1:
        return tensor.clone()
    if backwards:
        return running(tensor.flip(axis), axis, name, False).flip(axis)
    out = tensor.new_empty(tensor.shape)
    on_exact_arrays(_accumulate, (out,), (tensor,), name, axis)
    return out


def _padded(tensor: Tensor, length: int) -> Tensor:
    if tensor.shape[-1] == length:
        return tensor
    return ops.cat([tensor, tensor.new_zeros((*tensor.shape[:-1], 1))], -1)


def discounted_sums(values: Tensor, factors: Tensor) -> Tensor:
    """Solve `sums[i] = values[i] + factors[i] * sums[i + 1]` along the last dim, by halving."""
    length = values.shape[-1]
    if length == 1:
        return values
    evens, odds = (length + 1) // 2, length // 2
    odd_values, even_factors, odd_factors = values[..., 1::2], factors[..., ::2], factors[..., 1::2]
    even_sums = discounted_sums(
        values[..., ::2] + _padded(even_factors * odd_values, evens),
        even_factors[..., : evens - 1] * odd_factors,
    )
    odd_sums = odd_values + _padded(odd_factors * even_sums[..., 1:], odds)
    return ops.stack([even_sums, _padded(odd_sums, evens)], -1).flatten(-2)[..., :length]


def cumprod_backward(grad: Tensor, tensor: Tensor, result: Tensor, dim: int) -> Tensor:
    if tensor.numel() <= 1:
        return grad.clone()
    dtype = result.dtype
    grad, tensor, result = (widened(each).movedim(dim, -1) for each in (grad, tensor, result))
    before = ops.cat([ops.ones_like(result[..., :1]), result[..., :-1]], -1)
    found = before.conj() * discounted_sums(grad, tensor[..., 1:].conj())
    return found.movedim(-1, dim).to(dtype)
