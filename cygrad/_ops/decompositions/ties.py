"""The quotients in the gradients of eigenvectors and singular vectors, where values repeat.

Each divides what the loss gains as two vectors turn into each other by a gap between their values.
At a tie the incoming gradients show which of three cases holds:

- The loss uses neither the vectors nor their values. The pair is *idle*, and its quotient is zero.
- The loss is the same for every choice of the vectors, and the quotient is a limit of 0 / 0.
- Anything else is divided as it is, which at an exact tie is not finite.

The CPU has a kernel for each quotient by real values, for when it is not differentiated in turn.
"""

import math

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.decompositions.matrices import (
    adjoint,
    checked,
    diagonal,
    epsilon,
    identity,
    or_zeros,
    zero_or_infinite,
)


def skew(matrix: Tensor) -> Tensor:
    return (matrix - adjoint(matrix)) * 0.5


def undefined(numerator: Tensor, idle: Tensor) -> Tensor:
    """Zeros to add to a gradient, whose derivative gives idle vectors a tangent that is not finite.

    Tangents come from gradients at zero, where every pair looks idle. The numerator must be made
    from detached vectors, so that second derivatives of a loss that leaves them idle stay finite.
    """
    return zero_or_infinite(ops.where(idle, numerator, 0), idle)


def _pair(values: Tensor) -> tuple[Tensor, Tensor]:
    """Each value along the rows of a matrix, and along its columns."""
    return values.unsqueeze(-1), values.unsqueeze(-2)


def _both(mask: Tensor) -> Tensor:
    return ops.logical_and(*_pair(mask))


def _ratio(numerator: Tensor, denominator: Tensor, zero: Tensor) -> Tensor:
    return ops.where(zero, 0, numerator / ops.where(zero, 1, denominator))


def _largest(values: Tensor) -> Tensor:
    sizes = values.detach().abs()
    return sizes.amax(-1, True) if sizes.shape[-1] else sizes


def _closeness(values: Tensor) -> Tensor:
    """Below this, a quotient would lose two thirds of its digits."""
    return _largest(values) * epsilon(values.dtype) ** (2 / 3)


def near_zero(values: Tensor) -> Tensor:
    return values.detach() <= _closeness(values)


def _rounding(like: Tensor) -> float:
    return 16 * epsilon(like.dtype) * math.sqrt(like.shape[-1])


def _peaks(matrix: Tensor) -> Tensor:
    """Of each column."""
    sizes = matrix.detach().abs()
    return sizes.amax(-2) if sizes.shape[-2] else sizes.sum(-2)


def _noise(grad: Tensor, other: Tensor | None = None) -> Tensor:
    """For each vector, the rounding error of products with its gradient. Zero if it is unused."""
    sizes = _peaks(grad) * math.sqrt(grad.shape[-2])
    if other is not None:
        sizes = sizes + _peaks(other) * math.sqrt(other.shape[-2])
    return sizes * _rounding(grad)


def _is_unused(of_values: Tensor | None, values: Tensor) -> Tensor:
    slopes = or_zeros(of_values, values).detach()
    return slopes.abs() <= _largest(slopes) * _rounding(values)


def _is_generic(inner: Tensor, noise: Tensor) -> Tensor:
    """Pairs whose symmetry is no coincidence, unlike that of `V.sum()` at V = I."""
    first, second = _pair(diagonal(inner).real)
    return (inner.abs() > noise) & ((first - second).abs() > noise)


def _is_idle(noise: Tensor, values: Tensor, of_values: Tensor | None) -> Tensor:
    return (noise == 0) & _is_unused(of_values, values)


def _off_diagonal(values: Tensor) -> Tensor:
    return ~ops.eye(values.shape[-1], dtype=ops.dtypes["bool"], device=values.device)


def idle_gaps(
    values: Tensor, of_values: Tensor | None, grad: Tensor, other: Tensor | None = None
) -> Tensor:
    tied = ops.eq(*_pair(values)) & _off_diagonal(values)
    return tied & _both(_is_idle(_noise(grad, other), values, of_values))


def idle_sums(
    values: Tensor, of_values: Tensor | None, grad: Tensor, other: Tensor | None = None
) -> Tensor:
    idle = _both((values == 0) & _is_idle(_noise(grad, other), values, of_values))
    return idle if grad.is_complex() else idle & _off_diagonal(values)


def idle_values(outside: Tensor, values: Tensor, of_values: Tensor | None, grad: Tensor) -> Tensor:
    idle = _is_idle(_noise(grad)[..., : values.shape[-1]], values, of_values)
    return (idle & (values == 0) & (_peaks(outside) == 0)).unsqueeze(-2)


def over_gaps(
    inner: Tensor, values: Tensor, of_values: Tensor | None, grad: Tensor, other: Tensor | None
) -> Tensor:
    """`skew(inner) / (values[j] - values[i])`, where `inner` is V^H times the gradient of V.

    A loss of V f(values) V^H has `inner = 2 f G` and `of_values = f' diag(G)` among tied vectors,
    and the limit is `f' G`. A projector on them is the case of a constant f.
    """
    first, second = _pair(values)
    checked("_over_gaps", inner)
    gaps, turning, own = second - first, skew(inner), identity(inner) != 0
    close = (gaps.detach().abs() <= _closeness(values).unsqueeze(-1)) & ~own
    each_noise, slopes = _noise(grad, other), or_zeros(of_values, values)
    noise, unused = ops.add(*_pair(each_noise)), _is_unused(of_values, values)
    idle = close & (gaps == 0) & (noise == 0) & _both(unused)
    generic = _is_generic(inner, noise)
    # Short of an exact tie, rounding chose the vectors, which rules out a coincidence.
    steady = close & (turning.abs() <= noise) & (noise > 0) & (generic | (gaps != 0))
    weights = diagonal(inner).real
    known = weights.abs() > each_noise
    (slope_i, slope_j), (weight_i, weight_j) = _pair(slopes), _pair(weights)
    noise_i, noise_j = _pair(each_noise)
    mismatch = (slope_i * weight_j - slope_j * weight_i).abs()
    proportional = (mismatch <= slope_i.abs() * noise_j + slope_j.abs() * noise_i) & steady
    proportional = proportional & _both(known | unused)
    level = steady & (
        (slope_i - slope_j).abs() <= (_largest(slopes) * _rounding(values))[..., None]
    )
    rates = ops.add(*_pair(_ratio(slopes, weights, ~known))) / (1 + _both(known))
    limit = rates * (inner - turning)
    plain = _ratio(turning, gaps, own | idle | proportional | level)
    return ops.where(proportional, limit, plain)


def over_sums(
    apart: Tensor,
    together: Tensor,
    values: Tensor,
    of_values: Tensor | None,
    grad: Tensor,
    other: Tensor | None,
) -> Tensor:
    """`apart / (values[i] + values[j])`, for singular values. A loss is even in those of zero."""
    sums, own = ops.add(*_pair(values)), identity(apart) != 0
    absent = own & (not apart.is_complex())
    close = _both(near_zero(values)) & ~absent
    noise = ops.add(*_pair(_noise(grad, other)))
    close = close & _both(_is_unused(of_values, values))
    idle = close & (sums == 0) & (noise == 0)
    believed = own | (sums != 0) | _is_generic(together, noise)
    steady = close & (apart.abs() <= noise) & (noise > 0) & believed
    return _ratio(apart, sums, absent | idle | steady)


def over_values(
    outside: Tensor, values: Tensor, of_values: Tensor | None, vectors: Tensor, grad: Tensor
) -> Tensor:
    """`outside / values`, for the longer side. `vectors` may hold the null vectors of that side."""
    close, k = near_zero(values), values.shape[-1]
    close, noise = close & _is_unused(of_values, values), _noise(grad)
    believed, size = values != 0, _peaks(outside)
    idle = close & ~believed & (size == 0) & (noise[..., :k] == 0)
    if vectors.shape[-1] > k:
        fixed, given = vectors.detach(), grad.detach()
        inner, weights = (
            adjoint(fixed[..., k:]) @ given[..., :k],
            ops.linalg_vecdot(fixed, given, dim=-2).real,
        )
        error = noise[..., k:, None] + noise[..., None, :k]
        differ = (weights[..., k:, None] - weights[..., None, :k]).abs() > error
        believed = believed | ((inner.abs() > error) & differ).any(-2)
    steady = close & (size <= noise[..., :k]) & (noise[..., :k] > 0) & believed
    return _ratio(outside, values.unsqueeze(-2), (idle | steady).unsqueeze(-2))


def over_complex_gaps(
    inner: Tensor, values: Tensor, of_values: Tensor | None, vectors: Tensor, grad: Tensor
) -> tuple[Tensor, Tensor]:
    """`inner / conj(values[j] - values[i])`, for a general matrix, and the idle pairs."""
    first, second = _pair(values)
    gaps, own = (second - first).conj(), identity(inner) != 0
    tied = (gaps == 0) & ~own
    # The parallel vectors of a defective matrix do not tell how its other vectors move.
    spanning = (adjoint(vectors) @ vectors).abs() < 1 - epsilon(values.dtype) ** 0.5
    idle = tied & spanning & _both((grad == 0).all(-2) & _is_unused(of_values, values))
    return _ratio(inner, gaps, own | idle), idle
