"""The norms of `linalg`, and condition numbers."""

import math
from collections.abc import Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.copies.shapes import distinct_dims
from cygrad._ops.decompositions.matrices import check_inexact, check_shape, checked
from cygrad._ops.precision import widened
from cygrad._ops.reductions.norms import checked_norm

Dims = Sequence[int] | None
Order = float | str
_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


def _check_order(name: str, order: Order) -> None:
    if order not in _MATRIX_ORDERS:
        raise RuntimeError(f"{name}: Order {order!r} not supported; use one of {_MATRIX_ORDERS}")


def _extreme(sizes: Tensor, order: float) -> Tensor:
    if order > 0 and sizes.shape[-1] == 0:
        return sizes.sum(-1)
    return sizes.amax(-1) if order > 0 else sizes.amin(-1)


def matrix_norm(
    tensor: Tensor, order: Order, dim: Sequence[int], keepdim: bool, dtype: DType | None
) -> Tensor:
    name = "linalg.matrix_norm"
    check_shape(name, tensor)
    check_inexact(name, tensor)
    _check_order(name, order)
    if len(dim) != 2:
        raise RuntimeError(f"{name}: dim must be a 2-tuple. Got {list(dim)}")
    dim = distinct_dims(dim, tensor.ndim)
    if order == "fro":
        return checked_norm(tensor, 2, dim, keepdim, dtype)
    dtype = dtype or tensor.dtype
    if dtype.is_complex != tensor.is_complex() or ops.promote_types(dtype, tensor.dtype) != dtype:
        raise RuntimeError(f"the norm of {tensor.dtype} cannot be computed in {dtype}")
    matrix = tensor.to(dtype).movedim(dim, (-2, -1))
    if isinstance(order, str):
        found = ops.linalg_svdvals(matrix).sum(-1)
    elif abs(order) == 2:
        found = _extreme(ops.linalg_svdvals(matrix), order)
    else:
        sums = widened(matrix).abs().sum(-2 if abs(order) == 1 else -1)
        found = _extreme(sums, order).to(dtype.to_real())
    return found.unsqueeze(min(dim)).unsqueeze(max(dim)) if keepdim else found


def norm(
    tensor: Tensor, order: Order | None, dim: Dims, keepdim: bool, dtype: DType | None
) -> Tensor:
    if dim is not None and len(dim) not in (1, 2):
        raise RuntimeError(
            f"linalg.norm: If dim is given, it must have 1 or 2 dims. Got {list(dim)}"
        )
    if order is None:
        return checked_norm(tensor, 2, dim, keepdim, dtype)
    count = tensor.ndim if dim is None else len(dim)
    if count not in (1, 2):
        raise RuntimeError(
            f"linalg.norm: with ord but no dim the input must be 1D or 2D, not {count}D"
        )
    if count == 2 or isinstance(order, str):
        return matrix_norm(tensor, order, (0, 1) if dim is None else dim, keepdim, dtype)
    return checked_norm(tensor, order, dim, keepdim, dtype)


def cond(matrix: Tensor, order: Order | None) -> Tensor:
    order = 2 if order is None else order
    _check_order("linalg.cond", order)
    checked("linalg.cond", matrix, square=order not in (2, -2))
    if matrix.numel() == 0:
        return matrix.new_zeros(matrix.shape[:-2], dtype=matrix.dtype.to_real())
    if order in (2, -2):
        values = ops.linalg_svdvals(matrix)
        return values[..., 0] / values[..., -1] if order == 2 else values[..., -1] / values[..., 0]
    if order == "nuc":
        values = ops.linalg_svdvals(matrix)
        found = values.sum(-1) * values.reciprocal().sum(-1)
    else:
        inverse = ops._inverse(matrix)[0]
        found = ops.linalg_matrix_norm(matrix, order) * ops.linalg_matrix_norm(inverse, order)
    return ops.where(found.isnan() & ~matrix.isnan().any((-2, -1)), math.inf, found)
