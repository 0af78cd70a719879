"""Vector norms. Where the powers would overflow or underflow, they are taken in another unit."""

import math
from collections.abc import Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.precision import is_half, peak_of, unit_near, unit_of, widened
from cygrad._ops.ranges import is_moderate
from cygrad._ops.reductions.extremes_and_products import extreme_backward
from cygrad._ops.reductions.reductions import count, restore

Dims = Sequence[int] | None


def holds(total: Tensor, bases: Tensor, order: float) -> bool:
    """Whether sums of the powers of `bases` are known to have lost nothing at either end."""
    return is_moderate(total) or (
        order > 0 and is_moderate(total, True) and is_moderate(bases, True, order)
    )


def _length(tensor: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    if tensor.is_cpu or is_half(tensor):
        squares = ops._squared_abs(widened(tensor)).sum(dim, keepdim)
        if holds(squares, tensor, 2) or is_half(tensor):
            return squares.sqrt()
    unit = unit_of(tensor, dim)
    length = ops._squared_ratio(tensor, unit).sum(dim, keepdim).sqrt()
    return length * unit.reshape(length.shape)


def _root_of_powers(sizes: Tensor, order: float, dim: Dims, keepdim: bool) -> Tensor:
    if sizes.is_cpu:
        total = sizes.pow(order).sum(dim, keepdim)
        if holds(total, sizes, order):
            return total.pow(1 / order)
    # The term that counts most becomes exactly 1, which no order takes out of range.
    unit = peak_of(sizes, dim) if order > 0 else sizes.amin(dim, True)
    unit = ops.where(unit.isfinite() & (unit > 0), unit, 1)
    norm = (sizes / unit).pow(order).sum(dim, keepdim).pow(1 / order)
    return norm * unit.reshape(norm.shape)


def vector_norm(tensor: Tensor, order: float, dim: Dims, keepdim: bool) -> Tensor:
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
    return norm if norm.dtype is tensor.dtype else norm.to(tensor.dtype.to_real())


def rescaled(
    tensor: Tensor, norm: Tensor, order: float, dim: Dims
) -> tuple[Tensor, Tensor, Tensor]:
    """A tensor and its norm with kept dims, in a unit in which the norm fits; and that unit."""
    unit = unit_near(norm.detach().nan_to_num())
    tensor = tensor / unit
    return tensor, ops._vector_norm(tensor, order, dim, True), unit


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
    norm = restore(norm, tensor.shape, dim, keepdim)
    if not is_moderate(norm, True):  # It may have overflowed, or be rounded coarsely.
        if is_half(tensor):
            grad, tensor = grad.float(), tensor.float()
            norm = ops._vector_norm(tensor, order, dim, True)
        else:
            tensor, norm, _ = rescaled(tensor, norm, order, dim)
    if order == 2:
        return tensor * ops._ratio_or_zero(grad, norm)
    share = ops._ratio_or_zero(tensor.abs(), norm)
    return grad * tensor.sgn() * ops.where(share == 0, 1, share).pow(order - 1) * (share != 0)


def checked_norm(
    tensor: Tensor, order: float, dim: Dims, keepdim: bool, dtype: DType | None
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
    return ops._vector_norm(tensor, order, dim, keepdim)


def norm(
    tensor: Tensor, p: float | str | None, dim: Dims, keepdim: bool, dtype: DType | None
) -> Tensor:
    if isinstance(p, str) and p != "fro":
        raise RuntimeError(f"norm: the order must be a number or 'fro', but got {p!r}")
    return checked_norm(tensor, 2 if p is None or isinstance(p, str) else p, dim, keepdim, dtype)
