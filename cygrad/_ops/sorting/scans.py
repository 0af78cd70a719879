"""Running results along a dim, and their gradients, which neither divide nor look at the data."""

from collections.abc import Callable

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose
from cygrad._ops import lines
from cygrad._ops.arrays import adopt, module_of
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


def scan(tensor: Tensor, dim: int, on_host: np.ufunc, combine: Combine) -> Tensor:
    axis = normalize_dim(dim, tensor.ndim)
    if tensor.numel() <= 1:
        return tensor.clone()
    if not tensor.is_cpu:  # CuPy accumulates only sums and products.
        return by_doubling(tensor, axis, combine)
    with np.errstate(all="ignore"):
        return adopt(on_host.accumulate(expose(tensor), axis))


def running_extreme(tensor: Tensor, dim: int, largest: bool) -> tuple[Tensor, Tensor]:
    if (positions := lines.running_positions(tensor, dim, largest)) is not None:
        return tensor.gather(dim, positions), positions
    ways = (np.maximum, ops.maximum) if largest else (np.minimum, ops.minimum)
    values = scan(tensor, dim, *ways)
    shape = [1] * tensor.ndim
    if shape:
        shape[dim] = tensor.shape[dim]
    places = ops.arange(shape[dim] if shape else 1, device=tensor.device).view(shape)
    reached = ops.where((tensor == values) | tensor.isnan(), places, 0)
    return values, scan(reached, dim, np.maximum, ops.maximum)


def cumulative(tensor: Tensor, dim: int, dtype: DType | None, multiplies: bool) -> Tensor:
    """`cumsum` or `cumprod`."""
    axis = normalize_dim(dim, tensor.ndim)
    if dtype is not None:
        tensor = tensor.to(dtype)
    found = lines.cumprod(tensor, axis) if multiplies else lines.cumsum(tensor, axis, False)
    if found is not None:
        return found
    inexact = tensor.is_floating_point() or tensor.is_complex()
    dtype = dtype or (tensor.dtype if inexact else ops.dtypes["int64"])
    tensor = tensor.to(dtype)
    if tensor.numel() <= 1:
        return tensor.clone()
    # A running result is not pairwise, so it needs the width.
    wide = "complex128" if dtype.is_complex else "float64" if dtype.is_floating_point else "int64"
    running = module_of(tensor).cumprod if multiplies else module_of(tensor).cumsum
    with np.errstate(all="ignore"):
        return adopt(running(expose(tensor), axis=axis, dtype=wide)).to(dtype)


def cumsum_backward(grad: Tensor, dim: int) -> Tensor:
    if (found := lines.cumsum(grad, dim, True)) is not None:
        return found
    dim = normalize_dim(dim, grad.ndim)
    return grad.flip(dim).cumsum(dim).flip(dim)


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
        return grad
    if (found := lines.cumprod_backward(grad, tensor, result, dim)) is not None:
        return found
    grad, tensor, result = (
        widened(each.to(result.dtype)).movedim(dim, -1) for each in (grad, tensor, result)
    )
    before = ops.cat([ops.ones_like(result[..., :1]), result[..., :-1]], -1)
    return (before.conj() * discounted_sums(grad, tensor[..., 1:].conj())).movedim(-1, dim)
