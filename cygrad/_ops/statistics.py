"""Reductions that are built from others, and the gradients that need care at special points."""

import math
import warnings
from collections.abc import Sequence

from cygrad._core.dtypes import dtype as DType
from cygrad._core.registry import ops
from cygrad._core.tensor import Tensor
from cygrad._ops import lines
from cygrad._ops.precision import inexact, widened
from cygrad._ops.reductions import count, restore
from cygrad._ops.scatter import gather_backward
from cygrad._ops.shapes import distinct_dims

Dims = Sequence[int] | None


def extreme_backward(
    grad: Tensor, tensor: Tensor, result: Tensor, dim: Dims, keepdim: bool
) -> Tensor:
    """Ties share the gradient evenly."""
    shape = tensor.shape
    chosen = ops._same(tensor, restore(result, shape, dim, keepdim))
    return ops.where(chosen, restore(grad, shape, dim, keepdim) / chosen.sum(dim, True), 0)


def picked_backward(
    grad: Tensor, indices: Tensor, shape: tuple[int, ...], dim: int, keepdim: bool
) -> Tensor:
    if shape and not keepdim:
        grad, indices = grad.unsqueeze(dim), indices.unsqueeze(dim)
    return gather_backward(grad, shape, dim, indices)


def position_of_extreme(tensor: Tensor, dim: int | None, keepdim: bool, largest: bool) -> Tensor:
    find = ops.max if largest else ops.min
    if dim is not None:
        return find(tensor, dim, keepdim)[1]
    position = find(tensor.reshape(-1), 0)[1]
    return position.view([1] * tensor.ndim) if keepdim else position


def product_of_others(tensor: Tensor, dim: int) -> Tensor:
    """For each element, the product of the others along `dim`.

    It multiplies up a binary tree and back down, and never divides, so it and all its derivatives
    are exact with zeros, and do not underflow before the result does.
    """
    if tensor.ndim == 0:
        return ops.ones_like(tensor)
    if (found := lines.product_of_others(tensor, dim)) is not None:
        return found
    level = tensor.movedim(dim, 0)
    length, rest = level.shape[0], level.shape[1:]
    siblings = []
    while level.shape[0] > 1:
        if level.shape[0] % 2:
            level = ops.cat([level, level.new_ones((1, *rest))])
        half = level.shape[0] // 2
        siblings.append(level.reshape(2, half, *rest).flip(0))
        level = level[:half] * level[half:]
    others = ops.ones_like(level)
    for sibling in reversed(siblings):
        others = (others[: sibling.shape[1]] * sibling).flatten(0, 1)
    return others[:length].movedim(0, dim)


def prod_backward(grad: Tensor, tensor: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    tensor = widened(tensor.to(grad.dtype))
    if dim is None:
        others = product_of_others(tensor.reshape(-1), 0).reshape(tensor.shape)
    else:
        others = product_of_others(tensor, dim)
    return restore(grad, tensor.shape, dim, keepdim) * others.conj()


def correction_of(unbiased: bool | None, correction: float | None) -> float:
    if unbiased is not None and correction is not None:
        raise TypeError("give either unbiased or correction, not both")
    return float(unbiased is not False) if correction is None else correction


def _degrees_of_freedom(tensor: Tensor, dim: Dims, correction: float) -> float:
    return max(count(tensor.shape, dim) - correction, 0)


def _centred(tensor: Tensor, dim: Dims) -> Tensor:
    tensor = widened(tensor)
    return tensor - tensor.mean(dim, True)


def _wide_variance(tensor: Tensor, dim: Dims, correction: float, keepdim: bool) -> Tensor:
    freedom = _degrees_of_freedom(tensor, dim, correction)
    if freedom == 0:
        warnings.warn("var() or std(): degrees of freedom is <= 0.", stacklevel=3)
    centred = _centred(tensor, dim)
    # The second term mends the rounding of the mean, which matters when the spread is tiny.
    drift = ops._squared_abs(centred.sum(dim, keepdim)) / max(count(tensor.shape, dim), 1)
    drift = ops._finite(drift, 0.0, 0.0, 0.0)  # An overflow must give infinity, and not NaN.
    return (ops._squared_abs(centred).sum(dim, keepdim) - drift).clamp_min(0) / freedom


def var(tensor: Tensor, dim: Dims, correction: float, keepdim: bool) -> Tensor:
    return _wide_variance(tensor, dim, correction, keepdim).to(tensor.dtype.to_real())


def std(tensor: Tensor, dim: Dims, correction: float, keepdim: bool) -> Tensor:
    return _wide_variance(tensor, dim, correction, keepdim).sqrt().to(tensor.dtype.to_real())


def var_backward(
    grad: Tensor, tensor: Tensor, dim: Dims, correction: float, keepdim: bool
) -> Tensor:
    scale = widened(grad) / (_degrees_of_freedom(tensor, dim, correction) / 2)
    return _centred(tensor, dim) * restore(scale, tensor.shape, dim, keepdim)


def logsumexp(tensor: Tensor, dim: Sequence[int], keepdim: bool) -> Tensor:
    tensor = inexact(tensor)
    if tensor.numel() == 0:
        return tensor.sum(dim, keepdim).log()
    wide = widened(tensor)
    peak = ops._finite_or_zero((wide.real if wide.is_complex() else wide).amax(dim, True))
    total = ops._exp_difference(wide, peak).sum(dim, keepdim).log_()
    total.add_(peak if keepdim else peak.view(total.shape))
    return total if wide is tensor else total.to(tensor.dtype)


def logsumexp_backward(
    grad: Tensor, tensor: Tensor, result: Tensor, dim: Sequence[int], keepdim: bool
) -> Tensor:
    result = restore(result, tensor.shape, dim, keepdim)
    return ops._share_of_logsumexp(restore(grad, tensor.shape, dim, keepdim), tensor, result)


def vector_norm(tensor: Tensor, order: float, dim: Dims, keepdim: bool) -> Tensor:
    wide = widened(tensor)
    if order == 2:
        norm = ops._squared_abs(wide).sum(dim, keepdim).sqrt()
    elif order == 1:
        norm = wide.abs().sum(dim, keepdim)
    elif order == 0:
        norm = (wide != 0).sum(dim, keepdim)
    elif count(tensor.shape, dim) == 0 and (order < 0 or order == math.inf):
        raise RuntimeError(f"the norm of order {order} of no elements is not defined")
    elif math.isinf(order):
        norm = (ops.amax if order > 0 else ops.amin)(wide.abs(), dim or (), keepdim)
    else:
        norm = wide.abs().pow(order).sum(dim, keepdim).pow(1 / order)
    return norm if norm.dtype is tensor.dtype else norm.to(tensor.dtype.to_real())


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


def truth(tensor: Tensor, dim: Dims, keepdim: bool, every: bool) -> Tensor:
    """`all` or `any`."""
    flags = tensor.bool()
    if dim is not None and not distinct_dims(dim, tensor.ndim):
        found = flags.clone()
    elif tensor.numel() == 0:
        found = flags.sum(dim, keepdim).bool().fill_(every)
    else:
        found = (ops.amin if every else ops.amax)(flags, dim or (), keepdim)
    return found.to(tensor.dtype) if tensor.dtype is ops.dtypes["uint8"] else found
