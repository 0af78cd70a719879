"""Determinants, with derivatives of any order that hold at singular matrices too."""

import math

from cygrad._core.registry import ops
from cygrad._core.tensor.conversion import tensor as make_tensor
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.decompositions import lu_solvers
from cygrad._ops.decompositions.matrices import (
    Grads,
    adjoint,
    as_matrix,
    checked,
    diagonal,
    epsilon,
    identity,
    or_zeros,
    spoilt,
)
from cygrad._ops.reductions.extremes_and_products import product_of_others


def _signed_diagonal(packed: Tensor, pivots: Tensor) -> Tensor:
    """Numbers whose product is the determinant."""
    kept = pivots == ops.arange(1, pivots.shape[-1] + 1, device=pivots.device)
    values = diagonal(packed)
    return ops.where(kept, values, -values)


def det(matrix: Tensor) -> Tensor:
    return _signed_diagonal(*lu_solvers.factor(matrix, True)[:2]).prod(-1)


def slogdet(matrix: Tensor, name: str) -> tuple[Tensor, Tensor]:
    matrix = checked(name, matrix, square=True)
    return ops._slogdet(matrix, *ops._lu(matrix.detach(), True)[:2])


def slogdet_factored(packed: Tensor, pivots: Tensor) -> tuple[Tensor, Tensor]:
    values = _signed_diagonal(packed, pivots)
    magnitude = values.abs().log().sum(-1)
    return spoilt(values.sgn().prod(-1), magnitude.isnan()), magnitude


def slogdet_backward(
    grads: Grads, matrix: Tensor, packed: Tensor, pivots: Tensor, sign: Tensor
) -> Tensor:
    """log(det) moves by trace(inv(A) dA), whose imaginary part turns the sign."""
    of_sign, of_log = grads
    weight = or_zeros(of_log, sign.real)
    if of_sign is not None and matrix.is_complex():
        weight = weight + 1j * (of_sign * sign.conj()).imag
    ones = identity(packed).expand(packed.shape)
    return as_matrix(weight) * ops._solve(ones, matrix, packed, pivots, True)


def logdet(matrix: Tensor) -> Tensor:
    sign, magnitude = slogdet(matrix, "logdet")
    if matrix.is_complex():
        return sign.log() + magnitude
    return ops.where(sign < 0, math.nan, magnitude)


def _finite_part(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Which matrices are finite, and the batch with zeros for the others."""
    finite = matrix.isfinite().all((-2, -1), True)
    return finite, ops.where(finite, matrix, 0)


def adjugate(matrix: Tensor) -> Tensor:
    packed, pivots, _ = lu_solvers.factor(matrix, True)
    determinant = as_matrix(_signed_diagonal(packed, pivots).prod(-1))
    scaled = determinant * lu_solvers.invert_factored(packed, pivots)
    sound = scaled.isfinite().all((-2, -1), True) & (determinant != 0)
    if sound.all():
        return scaled
    finite, matrix = _finite_part(matrix)
    left, values, right = ops._svd(matrix, False)
    others = product_of_others(values, -1) * (det(left) * det(right)).unsqueeze(-1)
    by_svd = (adjoint(right) * others.unsqueeze(-2)) @ adjoint(left)
    return ops.where(sound | ~finite, scaled, by_svd)


def _nodes(count: int) -> list[float]:
    """Chebyshev's. An even number of them avoids zero."""
    return [math.cos(math.pi * (i + 0.5) / count) for i in range(count)]


def lifts(matrix: Tensor) -> Tensor:
    """Multiples of a matrix E that fills the null space, in a new dim before the last two.

    The adjugate of A + tE is a polynomial in t of at most the degree rank(E), for every A. So
    it and all its derivatives at t = 0 follow exactly from invertible matrices.
    """
    finite, matrix = _finite_part(matrix)
    if matrix.numel() == 0:
        return matrix.unsqueeze(-3)
    left, values, right = ops._svd(matrix, False)
    noise = values[..., :1] * (4 * values.shape[-1] * epsilon(matrix.dtype))
    null = (values <= noise) & finite.squeeze(-1)
    rank = int(null.sum(-1).max())
    if rank == 0:
        return ops.zeros_like(matrix).unsqueeze(-3)
    count = rank // 2 * 2 + 2
    smallest = ops.where(null, math.inf, values).amin(-1, True)
    size = ops.where(smallest.isinf(), 1, smallest).maximum(noise * (4 * count))
    filler = (left * (size * null).unsqueeze(-2)) @ right
    return ops.stack([filler * node for node in _nodes(count)], -3)


def adjugate_backward(grad: Tensor, matrix: Tensor) -> Tensor:
    shifted = matrix.unsqueeze(-3) + ops._lifts(matrix)
    nodes = _nodes(shifted.shape[-3])
    lagrange = [math.prod(x / (x - node) for x in nodes if x != node) for node in nodes]
    weights = make_tensor(lagrange, dtype=matrix.dtype, device=matrix.device)
    inverse, grad = adjoint(ops._inverse(shifted)[0]), grad.unsqueeze(-3)
    trace = (inverse.mT * grad).sum((-2, -1), True)
    scale = as_matrix(weights * ops._det(shifted).conj())
    return (scale * (trace * inverse - inverse @ grad @ inverse)).sum(-3)
