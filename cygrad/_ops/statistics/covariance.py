"""Means that skip NaN, and covariances."""

import math
from collections.abc import Sequence

from cygrad._core.dispatch.host import warn
from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.checks import require
from cygrad._ops.precision import inexact, unit_near, widened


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
    require(~(weights < 0), RuntimeError, f"cov(): {name} cannot be negative", waits=True)


def _dtype_of(tensor: Tensor) -> DType:
    return inexact(tensor.new_empty(0)).dtype


def _rows(tensor: Tensor) -> Tensor:
    if tensor.ndim > 2 or tensor.dtype is ops.dtypes["bool"]:
        raise RuntimeError(
            f"cov(): expected numbers in at most two dimensions, but got {tensor.ndim}-D "
            f"{tensor.dtype}"
        )
    return ops.atleast_2d(widened(inexact(tensor)))


def _units(rows: Tensor) -> Tensor:
    if rows.numel() == 0:
        return rows.new_ones(())
    return unit_near(ops._vector_norm(rows.detach(), math.inf, 1, True))


def mean_products(left: Tensor, right: Tensor, count: float) -> Tensor:
    """`left @ right.mH / count`, in units in which no sum overflows.

    The rows of `left` are no larger than those of `right`.
    """
    units = _units(right)
    scaled = right / units
    products = (scaled if left is right else left / units) @ scaled.mH / count
    return ops._in_two_units(products, units, units.t())


def _centred(rows: Tensor, correction: int) -> Tensor:
    if rows.shape[1] <= correction:
        warn("cov(): degrees of freedom is <= 0.", stacklevel=3)
    return rows - rows.mean(1, True)


def cov(
    tensor: Tensor, correction: int, fweights: Tensor | None, aweights: Tensor | None
) -> Tensor:
    rows = _rows(tensor)
    if fweights is None and aweights is None:
        centred = _centred(rows, correction)
        found = ops._mean_products(centred, centred, max(rows.shape[1] - correction, 0))
    else:
        found = _weighted(rows, correction, fweights, aweights)
    return found.squeeze().to(_dtype_of(tensor))


def _weighted(
    rows: Tensor, correction: int, fweights: Tensor | None, aweights: Tensor | None
) -> Tensor:
    count = rows.shape[1]
    weights = rows.new_ones(count, dtype=rows.dtype.to_real())
    for name, given in (("fweights", fweights), ("aweights", aweights)):
        if given is not None:
            _check_weights(given, name, count)
            weights = weights * given.to(weights.dtype)
    total = weights.sum()
    if count:
        message = "cov(): weights sum to zero, can't be normalized"
        require(total != 0, RuntimeError, message, waits=True)
    shares = weights / total
    lost = correction if aweights is None else correction * (shares * aweights).sum()
    centred = rows - (rows * shares).sum(1, True)
    return ops._mean_products(centred * shares, centred, 1) * (total / (total - lost).clamp_min(0))


def corrcoef(tensor: Tensor) -> Tensor:
    rows = _rows(tensor)
    centred = _centred(rows / _units(rows), 1)
    covariance = (centred @ centred.mH).squeeze().to(_dtype_of(tensor))
    if covariance.ndim == 0:
        return covariance / covariance
    deviations = covariance.diagonal().real.sqrt()
    ratios = covariance / deviations.unsqueeze(1) / deviations
    # Rounding can leave a ratio just outside [-1, 1].
    if ratios.is_complex():
        return ops.view_as_complex(ops.view_as_real(ratios).clamp(-1, 1).contiguous())
    return ratios.clamp(-1, 1)
