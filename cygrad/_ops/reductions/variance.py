"""Variances and deviations. Values whose squares would not fit are taken in another unit."""

import warnings
from collections.abc import Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.precision import is_half, unit_of, widened
from cygrad._ops.ranges import is_bounded, is_moderate
from cygrad._ops.reductions.norms import holds
from cygrad._ops.reductions.reductions import count, restore, spread

Dims = Sequence[int] | None


def correction_of(unbiased: bool | None, correction: float | None) -> float:
    if unbiased is not None and correction is not None:
        raise TypeError("give either unbiased or correction, not both")
    return float(unbiased is not False) if correction is None else correction


def _degrees_of_freedom(tensor: Tensor, dim: Dims, correction: float) -> float:
    return max(count(tensor.shape, dim) - correction, 0)


def _about_the_mean(values: Tensor, dim: Dims, keepdim: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, the values less it, and the sum of their squares."""
    mean = values.mean(dim, True)
    centred = values - mean
    return mean, centred, ops._squared_abs(centred).sum(dim, keepdim)


def _moments(
    tensor: Tensor, dim: Dims, correction: float, keepdim: bool, root: bool
) -> tuple[Tensor, Tensor]:
    """The variance or its root, and the mean with its dims kept and not yet rounded."""
    freedom = _degrees_of_freedom(tensor, dim, correction)
    if freedom == 0:
        warnings.warn("var() or std(): degrees of freedom is <= 0.", stacklevel=3)
    unit, fits = None, False
    if tensor.is_cpu or is_half(tensor):
        mean, centred, squares = _about_the_mean(widened(tensor), dim, keepdim)
        fits = holds(squares, centred, 2) or is_half(tensor)
    if not fits:
        unit = unit_of(tensor, dim)
        mean, centred, squares = _about_the_mean(tensor / unit, dim, keepdim)
        mean, unit = mean * unit, unit.reshape(squares.shape)
    # The second term mends the rounding of the mean, which matters when the spread is tiny.
    drift = ops._squared_abs(centred.sum(dim, keepdim)) / max(count(tensor.shape, dim), 1)
    found = (squares - drift).clamp_min(0) / freedom
    found = found.sqrt() if root else found
    if unit is not None:
        found = found * unit if root else found * unit * unit
    return found.to(tensor.dtype.to_real()), mean


def spread_of(tensor: Tensor, dim: Dims, correction: float, keepdim: bool, root: bool) -> Tensor:
    """The variance, or its root."""
    return _moments(tensor, dim, correction, keepdim, root)[0]


def with_mean(
    tensor: Tensor, dim: Dims, correction: float, keepdim: bool, root: bool
) -> tuple[Tensor, Tensor]:
    found, mean = _moments(tensor, dim, correction, keepdim, root)
    return found, mean.reshape(found.shape).to(tensor.dtype)


def _deviations_times(factor: Tensor, values: Tensor, mean: Tensor, dim: Dims) -> Tensor:
    centred = values - mean
    # What is left of the mean is its rounding, which matters when the spread is tiny.
    return ops._scaled_difference(centred, centred.mean(dim, True), factor)


def var_backward(
    grad: Tensor, tensor: Tensor, dim: Dims, correction: float, keepdim: bool
) -> Tensor:
    factor = widened(grad) / (_degrees_of_freedom(tensor, dim, correction) / 2)
    factor, values = restore(factor, tensor.shape, dim, keepdim), widened(tensor)
    mean = values.mean(dim, True)
    if is_bounded(mean) or values is not tensor:
        return _deviations_times(factor, values, mean, dim)
    unit = unit_of(values, dim)
    values = values / unit
    return _deviations_times(factor, values, values.mean(dim, True), dim) * unit


def std_backward(
    grad: Tensor, tensor: Tensor, std: Tensor, dim: Dims, correction: float, keepdim: bool
) -> Tensor:
    freedom = _degrees_of_freedom(tensor, dim, correction)
    values = widened(tensor)
    mean = values.mean(dim, True)
    if freedom and not (is_moderate(std, True) and is_bounded(mean)):
        # The saved result may have overflowed, or be rounded coarsely. The gradient has no unit.
        if values is tensor:
            values = values / unit_of(values, dim)
            mean = values.mean(dim, True)
        std = ops._std(values, dim, correction, keepdim)
    factor = ops._ratio_or_zero(widened(grad), std) / freedom
    return _deviations_times(restore(factor, tensor.shape, dim, keepdim), values, mean, dim)


def with_mean_backward(
    given: Sequence[Tensor | None],
    tensor: Tensor,
    std: Tensor | None,
    dim: Dims,
    correction: float,
    keepdim: bool,
) -> Tensor | None:
    """Of `std_mean`, or without `std` of `var_mean`."""
    for_spread, for_mean = given
    if for_mean is not None:
        for_mean = spread(widened(for_mean) / count(tensor.shape, dim), tensor.shape, dim, keepdim)
    if for_spread is None:
        return for_mean
    if std is None:
        found = var_backward(for_spread, tensor, dim, correction, keepdim)
    else:
        found = std_backward(for_spread, tensor, std, dim, correction, keepdim)
    return found if for_mean is None else found + for_mean
