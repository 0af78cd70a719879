"""Means that skip NaN, and covariances."""

import warnings
from collections.abc import Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.checks import anywhere
from cygrad._ops.precision import inexact, unit_of, widened
from cygrad._ops.ranges import is_moderate


def nanmean(
    tensor: Tensor, dim: Sequence[int] | None, keepdim: bool, dtype: DType | None
) -> Tensor:
    dtype = dtype or tensor.dtype
    if not all(each.is_floating_point or each.is_complex for each in (dtype, tensor.dtype)):
        raise RuntimeError(f"nanmean() needs floating point or complex numbers, not {tensor.dtype}")
    missing = tensor.isnan()
    total = ops.where(missing, 0, widened(tensor.to(dtype))).sum(dim, keepdim)
    return (total / (~missing).sum(dim, keepdim)).to(dtype)


def _check_weights(weights: Tensor, name: str, count: int) -> None:
    if weights.ndim > 1 or weights.numel() != count:
        raise RuntimeError(
            f"cov(): {name} must hold one weight for each of the {count} observations, but has "
            f"shape {list(weights.shape)}"
        )
    if weights.is_complex() or weights.is_floating_point() != (name == "aweights"):
        raise RuntimeError(f"cov(): {name} cannot have the dtype {weights.dtype}")
    if anywhere(weights < 0):
        raise RuntimeError(f"cov(): {name} cannot be negative")


def _dtype_of(tensor: Tensor) -> DType:
    return inexact(tensor.new_empty(0)).dtype


def _rows(tensor: Tensor) -> tuple[Tensor, Tensor | None]:
    """The variables, and the unit of each if their products would not fit without one."""
    if tensor.ndim > 2 or tensor.dtype is ops.dtypes["bool"]:
        raise RuntimeError(
            f"cov(): expected numbers in at most two dimensions, but got {tensor.ndim}-D "
            f"{tensor.dtype}"
        )
    rows = ops.atleast_2d(widened(inexact(tensor)))
    unit = unit_of(rows, 1)
    if is_moderate(unit, False, 2):
        return rows, None
    unit = unit.double()  # The gradient passes through its square.
    return rows / unit, unit


def cov(
    tensor: Tensor, correction: int, fweights: Tensor | None, aweights: Tensor | None
) -> Tensor:
    rows, unit = _rows(tensor)
    found = _covariances(rows, correction, fweights, aweights)
    return (found if unit is None else found * unit * unit.mT).squeeze().to(_dtype_of(tensor))


def _covariances(
    rows: Tensor, correction: int, fweights: Tensor | None, aweights: Tensor | None
) -> Tensor:
    count = rows.shape[1]
    if fweights is None and aweights is None:
        if count <= correction:
            warnings.warn("cov(): degrees of freedom is <= 0.", stacklevel=3)
        centred = rows - rows.mean(1, True)
        return centred @ centred.mH / max(count - correction, 0)
    weights = rows.new_ones(count, dtype=rows.dtype.to_real())
    for name, given in (("fweights", fweights), ("aweights", aweights)):
        if given is not None:
            _check_weights(given, name, count)
            weights = weights * given.to(weights.dtype)
    total = weights.sum()
    if count and anywhere(total == 0):
        raise RuntimeError("cov(): weights sum to zero, can't be normalized")
    lost = correction if aweights is None else correction * (weights * aweights).sum() / total
    centred = rows - (rows * weights).sum(1, True) / total
    return (centred * weights) @ centred.mH / (total - lost).clamp_min(0)


def corrcoef(tensor: Tensor) -> Tensor:
    covariance = _covariances(_rows(tensor)[0], 1, None, None).squeeze().to(_dtype_of(tensor))
    if covariance.ndim == 0:
        return covariance / covariance
    deviations = covariance.diagonal().real.sqrt()
    ratios = covariance / deviations.unsqueeze(1) / deviations
    # Rounding can leave a ratio just outside [-1, 1].
    if ratios.is_complex():
        return ops.view_as_complex(ops.view_as_real(ratios).clamp(-1, 1).contiguous())
    return ratios.clamp(-1, 1)
