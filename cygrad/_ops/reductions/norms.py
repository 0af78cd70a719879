"""Vector norms from operators. Powers are taken in a unit in which they fit."""

import math
from collections.abc import Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.copies.shapes import distinct_dims
from cygrad._ops.precision import has_short_range, is_half, peak_of, unit_near, unit_of, widened
from cygrad._ops.reductions.extremes_and_products import extreme_backward
from cygrad._ops.reductions.reductions import count, restore

Dims = Sequence[int]


def _length(tensor: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    if has_short_range(tensor):
        return ops._squared_abs(tensor.float()).sum(dim, keepdim).sqrt()
    tensor = widened(tensor)
    unit = unit_of(tensor, dim)
    length = ops._squared_ratio(tensor, unit).sum(dim, keepdim).sqrt()
    return length * unit.reshape(length.shape)


def _root_of_powers(sizes: Tensor, order: float, dim: Dims, keepdim: bool) -> Tensor:
    if abs(order) <= 0.5:  # These powers fit, and a unit would lose terms that still count.
        return sizes.pow(order).sum(dim, keepdim).pow(1 / order)
    # The term that counts most becomes exactly 1, which no order takes out of range.
    unit = peak_of(sizes, dim) if order > 0 else sizes.amin(dim, True)
    unit = ops.where(unit.isfinite() & (unit > 0), unit, 1)
    norm = (sizes / unit).pow(order).sum(dim, keepdim).pow(1 / order)
    return norm * unit.reshape(norm.shape)


def _complex_norm(tensor: Tensor, order: float, dim: Dims, keepdim: bool) -> Tensor:
    if order != 2 or tensor.ndim == 0:
        return ops._vector_norm(tensor.abs(), order, dim, keepdim)
    dims = (*(distinct_dims(dim, tensor.ndim) or range(tensor.ndim)), -1)
    norm = ops._vector_norm(ops.view_as_real(tensor), 2, dims, keepdim)
    return norm.squeeze(-1) if keepdim else norm


def vector_norm(tensor: Tensor, order: float, dim: Dims, keepdim: bool) -> Tensor:
    if tensor.is_complex():
        return _complex_norm(tensor, order, dim, keepdim)
    if order == 2:
        norm = _length(tensor, dim, keepdim)
    elif order == 1:
        norm = tensor.abs().sum(dim, keepdim)
    elif order == 0:
        norm = (tensor != 0).sum(dim, keepdim)
    elif count(tensor.shape, dim) == 0 and (order < 0 or order == math.inf):
        raise RuntimeError(f"the norm of order {order} of no elements is not defined")
    elif math.isinf(order):
        norm = (ops.amax if order > 0 else ops.amin)(tensor.abs(), dim, keepdim)
    else:
        norm = _root_of_powers(widened(tensor).abs(), order, dim, keepdim)
    return norm.to(tensor.dtype)


def rescaled(
    tensor: Tensor, norm: Tensor, order: float, dim: Dims | None
) -> tuple[Tensor, Tensor, Tensor]:
    """A tensor and its norm with kept dims, in a unit in which the norm fits; and that unit."""
    unit = unit_near(norm.detach().nan_to_num())
    tensor = tensor / unit
    return tensor, ops._vector_norm(tensor, order, () if dim is None else dim, True), unit


def vector_norm_backward(
    grad: Tensor, tensor: Tensor, norm: Tensor, order: float, dim: Dims, keepdim: bool
) -> Tensor:
    if order == 0:
        nowhere = ops.zeros_like(tensor, dtype=bool)
        return ops.where(nowhere, restore(grad, tensor.shape, dim, keepdim), 0)
    if math.isinf(order):
        return extreme_backward(grad, tensor.abs(), norm, dim, keepdim) * tensor.sgn()
    grad = restore(grad, tensor.shape, dim, keepdim)
    if order == 1:
        return grad * tensor.sgn()
    # The saved norm may have overflowed, or be rounded coarsely.
    is_short, norm = has_short_range(tensor), restore(norm, tensor.shape, dim, keepdim)
    if is_half(tensor):
        grad, tensor = grad.float(), tensor.float()
        norm = ops._vector_norm(tensor, order, dim, True)
    if not is_short:
        tensor, norm, _ = rescaled(tensor, norm, order, dim)
    if order == 2:
        return tensor * ops._ratio_or_zero(grad, norm)
    share = ops._ratio_or_zero(tensor.abs(), norm)
    return grad * tensor.sgn() * ops.where(share == 0, 1, share).pow(order - 1) * (share != 0)


def checked_norm(
    tensor: Tensor, order: float, dim: Dims | None, keepdim: bool, dtype: DType | None
) -> Tensor:
    if not (tensor.is_floating_point() or tensor.is_complex()):
        raise RuntimeError(f"a norm needs a floating point or complex tensor, not {tensor.dtype}")
    if dtype is not None:
        if (
            dtype.is_complex != tensor.is_complex()
            or ops.promote_types(dtype, tensor.dtype) != dtype
        ):
            raise RuntimeError(f"the norm of {tensor.dtype} cannot be computed in {dtype}")
        tensor = tensor.to(dtype)
    return ops._vector_norm(tensor, order, () if dim is None else dim, keepdim)


def norm(
    tensor: Tensor, p: float | str | None, dim: Dims | None, keepdim: bool, dtype: DType | None
) -> Tensor:
    if isinstance(p, str) and p != "fro":
        raise RuntimeError(f"norm: the order must be a number or 'fro', but got {p!r}")
    return checked_norm(tensor, 2 if p is None or isinstance(p, str) else p, dim, keepdim, dtype)


def renorm(tensor: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    if tensor.ndim < 2 or not p > 0 or not maxnorm >= 0:
        raise RuntimeError(
            "renorm needs at least 2 dimensions, p > 0 and maxnorm >= 0, but got "
            f"{tensor.ndim}, {p} and {maxnorm}"
        )
    slices = tensor.movedim(dim, 0)
    norms = widened(slices).norm(p, tuple(range(1, tensor.ndim)), True)
    too_long = norms > maxnorm
    scale = ops.where(too_long, maxnorm / (ops.where(too_long, norms, 1) + 1e-7), 1)
    return (slices * scale).to(tensor.dtype).movedim(0, dim)
