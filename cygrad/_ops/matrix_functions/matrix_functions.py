"""Powers, exponentials and chains of matrices, and products of vectors."""

import math
from collections.abc import Sequence
from typing import Any

from cygrad._core.dispatch.host import on_arrays
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.decompositions.array_routines import Array, quietly
from cygrad._ops.decompositions.matrices import (
    adjoint,
    check_inexact,
    check_same_dtype,
    check_shape,
    identity,
)
from cygrad._ops.precision import widened


def _taylor(matrix: Tensor, blocks: int) -> Tensor:
    """The first `4 * blocks` terms of the exponential, by Horner's rule in the fourth power."""
    square = matrix @ matrix
    powers, fourth = (identity(matrix), matrix, square, square @ matrix), square @ square
    total = ops.zeros_like(matrix)
    for block in reversed(range(blocks)):
        for i in reversed(range(4)):
            total.add_(powers[i], alpha=1 / math.factorial(4 * block + i))
        if block:
            total = total @ fourth
    return total


def exponential(matrix: Tensor) -> Tensor:
    """Each matrix is halved until its norm is 2 at most, and its series is squared as often."""
    if matrix.numel() == 0 or matrix.shape[-1] == 1:
        return matrix.exp()
    wide = widened(matrix)
    halvings = (wide.abs().sum(-2, True).amax(-1, True).log2().ceil() - 1).clamp_min(0)
    finite = halvings.isfinite()
    halvings = ops.where(finite, halvings, 0)
    scaled = wide * ops.where(finite, ops.exp2(-halvings), math.nan)
    # The first term left out is 2^24 / 24! = 3e-17, or in float32 2^16 / 16! = 3e-9.
    total = _taylor(scaled, 6 if halvings.dtype.itemsize == 8 else 4)
    return ops._square_repeatedly(total, halvings[..., 0, 0].long()).to(matrix.dtype)


@quietly
def _square_arrays(xp: Any, powers: Array, matrices: Array, counts: Array) -> None:
    for done in range(int(counts.max()) if matrices.size else 0):
        matrices = xp.where(counts[..., None, None] > done, matrices @ matrices, matrices)
    powers[...] = matrices


def square_repeatedly(matrix: Tensor, counts: Tensor) -> Tensor:
    return on_arrays(_square_arrays, (matrix.new_empty(matrix.shape),), (matrix, counts))[0]


def exponential_backward(grad: Tensor, matrix: Tensor) -> Tensor:
    """exp([[A, E], [0, A]]) has the derivative along E in its upper right block."""
    if matrix.numel() == 0:
        return grad
    # A large gradient would cause halvings that only lose accuracy.
    scale = grad.detach().abs().amax((-2, -1), True)
    scale = ops.where(scale == 0, 1, scale)
    block, n = adjoint(matrix), matrix.shape[-1]
    rows = [ops.cat([block, grad / scale], -1), ops.cat([ops.zeros_like(block), block], -1)]
    return ops._matrix_exp(ops.cat(rows, -2))[..., :n, n:] * scale


def matrix_exp(matrix: Tensor) -> Tensor:
    check_shape("linalg.matrix_exp", matrix, square=True)
    check_inexact("linalg.matrix_exp", matrix)
    return ops._matrix_exp(matrix)


def matrix_power(matrix: Tensor, exponent: int) -> Tensor:
    check_shape("linalg.matrix_power", matrix, square=True)
    if exponent == 0:  # It stays in the graph, with a gradient of zero.
        return ops.where(matrix.new_ones((), dtype=ops.dtypes["bool"]), identity(matrix), matrix)
    if exponent == 1:
        return matrix.clone()
    base = ops.linalg_inv(matrix) if exponent < 0 else matrix
    power = base
    for bit in f"{abs(exponent):b}"[1:]:
        power = power @ power
        if bit == "1":
            power = power @ base
    return power


def _cheapest_splits(sizes: Sequence[int]) -> dict[tuple[int, int], int]:
    """For each run of a chain, where to cut it. Matrix i is `sizes[i]` by `sizes[i + 1]`."""
    count = len(sizes) - 1
    cost, splits = {(i, i + 1): 0 for i in range(count)}, {}
    for length in range(2, count + 1):
        for start in range(count - length + 1):
            end = start + length
            cost[start, end], splits[start, end] = min(
                (cost[start, cut] + cost[cut, end] + sizes[start] * sizes[cut] * sizes[end], cut)
                for cut in range(start + 1, end)
            )
    return splits


def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    if len(tensors) < 2:
        raise RuntimeError(f"multi_dot: expected at least 2 tensors but got {len(tensors)}")
    first, *middle, last = tensors
    if first.ndim not in (1, 2) or last.ndim not in (1, 2) or any(m.ndim != 2 for m in middle):
        raise RuntimeError("multi_dot: the tensors must be 2D, but the first and last may be 1D")
    chain = [first if first.ndim == 2 else first[None], *middle]
    chain.append(last if last.ndim == 2 else last[:, None])
    splits = _cheapest_splits([chain[0].shape[0], *[each.shape[1] for each in chain]])

    def product(start: int, end: int) -> Tensor:
        if end == start + 1:
            return chain[start]
        return ops.mm(product(start, splits[start, end]), product(splits[start, end], end))

    return product(0, len(chain)).view((*first.shape[:-1], *last.shape[1:]))


def vander(points: Tensor, columns: int | None) -> Tensor:
    points = points if points.ndim else points.unsqueeze(0)
    columns = points.shape[-1] if columns is None else columns
    if columns < 2:
        raise RuntimeError(f"linalg.vander: N must be greater than 1, but is {columns}")
    powers = points.unsqueeze(-1).expand(*points.shape, columns - 1).cumprod(-1)
    return ops.cat([powers.new_ones((*points.shape, 1)), powers], -1)


def vander_of_vector(points: Tensor, columns: int | None, increasing: bool) -> Tensor:
    if points.ndim != 1 or (columns is not None and columns < 0):
        raise RuntimeError("vander: x must be a one-dimensional tensor, and N non-negative")
    columns = len(points) if columns is None else columns
    powers = vander(points, max(columns, 2))[:, :columns]
    return powers if increasing else powers.flip(1)


def vecdot(first: Tensor, second: Tensor, dim: int) -> Tensor:
    check_inexact("linalg.vecdot", first)
    check_same_dtype("linalg.vecdot", first, second)
    return (widened(first).conj() * widened(second)).sum(dim).to(first.dtype)
