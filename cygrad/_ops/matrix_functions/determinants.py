"""Determinants and their logarithms."""

import math

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.decompositions.matrices import (
    Grads,
    as_matrix,
    checked,
    diagonal,
    identity,
    or_zeros,
    spoilt,
)


def _signed_diagonal(packed: Tensor, pivots: Tensor) -> Tensor:
    """Numbers whose product is the determinant."""
    kept = pivots == ops.arange(1, pivots.shape[-1] + 1, device=pivots.device)
    values = diagonal(packed)
    return ops.where(kept, values, -values)


def det_factored(packed: Tensor, pivots: Tensor) -> Tensor:
    return _signed_diagonal(packed, pivots).prod(-1)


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
