"""Variances and deviations from operators. Squares are taken in a unit in which they fit."""

import math
from collections.abc import Sequence

from cygrad._core.dispatch.host import warn
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.precision import has_short_range, unit_of, widened
from cygrad._ops.reductions.reductions import count, restore, spread

Dims = Sequence[int]


def correction_of(unbiased: bool | None, correction: float | None) -> float:
    if unbiased is not None and correction is not None:
        raise TypeError("give either unbiased or correction, not both")
    return float(unbiased is not False) if correction is None else correction


def _degrees_of_freedom(tensor: Tensor, dim: Dims, correction: float) -> float:
    return max(count(tensor.shape, dim) - correction, 0)


def with_mean(
    tensor: Tensor, dim: Dims, correction: float, keepdim: bool, root: bool
) -> tuple[Tensor, Tensor]:
    """The variance or its root, and the mean."""
    if tensor.is_complex():
        of_part, combine = (ops._std_mean, ops.hypot) if root else (ops._var_mean, ops.add)
        real, imag = (of_part(x, dim, correction, keepdim) for x in (tensor.real, tensor.imag))
        return combine(real[0], imag[0]), ops.complex(real[1], imag[1])
    freedom = _degrees_of_freedom(tensor, dim, correction)
    if freedom == 0:
        warn("var() or std(): degrees of freedom is <= 0.", stacklevel=2)
    unit = None if has_short_range(tensor) else unit_of(widened(tensor), dim)
    values = tensor.float() if unit is None else widened(tensor) / unit
    mean = values.mean(dim, True)
    centred = values - mean
    # The second term mends the rounding of the mean, which matters when the spread is tiny.
    drift = centred.sum(dim, keepdim).square() / max(count(tensor.shape, dim), 1)
    found = (centred.square().sum(dim, keepdim) - drift).clamp_min(0) / freedom
    found, mean = found.sqrt() if root else found, mean.reshape(found.shape)
    if unit is not None:
        unit = unit.reshape(found.shape)
        found, mean = found * unit if root else found * unit * unit, mean * unit
    return found.to(tensor.dtype), mean.to(tensor.dtype)


def spread_of(tensor: Tensor, dim: Dims, correction: float, keepdim: bool, root: bool) -> Tensor:
    return with_mean(tensor, dim, correction, keepdim, root)[0]


def _deviations_times(factor: Tensor, values: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    centred = values - values.mean(dim, True)
    factor = restore(factor, values.shape, dim, keepdim)
    # What is left of the mean is its rounding, which matters when the spread is tiny.
    return ops._scaled_difference(centred, centred.mean(dim, True), factor)


def variance_backward(
    grad: Tensor, tensor: Tensor, dim: Dims, correction: float, keepdim: bool, root: bool
) -> Tensor:
    freedom = _degrees_of_freedom(tensor, dim, correction)
    grad, values = widened(grad), widened(tensor)
    unit = unit_of(values, dim)
    if not root:
        unit = unit.clamp_min(1)  # Only a sum can leave the range.
        found = _deviations_times(grad / (freedom / 2), values / unit, dim, keepdim) * unit
    else:
        values = values / unit  # This gradient has no unit.
        if freedom:
            factor = ops._ratio_or_zero(grad, ops._std(values, dim, correction, keepdim)) / freedom
        else:
            factor = grad * math.nan
        found = _deviations_times(factor, values, dim, keepdim)
    return found.to(tensor.dtype)


def with_mean_backward(
    given: Sequence[Tensor | None],
    tensor: Tensor,
    dim: Dims,
    correction: float,
    keepdim: bool,
    root: bool,
) -> Tensor | None:
    for_spread, for_mean = given
    if for_mean is not None:
        for_mean = spread(widened(for_mean) / count(tensor.shape, dim), tensor.shape, dim, keepdim)
    if for_spread is None:
        return for_mean
    if for_mean is not None:  # The two may cancel.
        for_spread, tensor = widened(for_spread), widened(tensor)
    found = ops._variance_backward(for_spread, tensor, dim, correction, keepdim, root)
    return found if for_mean is None else found + for_mean
