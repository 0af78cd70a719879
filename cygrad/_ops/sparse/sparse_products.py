"""The forms of matrix products that have a sparse operand."""

import math
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.sparse import stored
from cygrad._ops.sparse.headers import is_sparse
from cygrad._ops.sparse.patterns import Pattern
from cygrad._ops.sparse.sparse_terms import terms_of


def _check(left: Tensor, right: Tensor) -> None:
    for each in filter(is_sparse, (left, right)):
        if each.dense_dim():
            raise NotImplementedError("products take no sparse tensor that has dense dims")
    if not (left.ndim and right.ndim) or left.shape[-1] != right.shape[-min(right.ndim, 2)]:
        raise RuntimeError(
            f"shapes {list(left.shape)} and {list(right.shape)} cannot be multiplied"
        )
    for quality in ("dtype", "device"):
        if (first := getattr(left, quality)) is not (second := getattr(right, quality)):
            raise RuntimeError(
                f"expected factors of the same {quality}, but got {first} and {second}"
            )


def _times_dense(values: Tensor, pattern: Pattern, dense: Tensor) -> Tensor:
    """A batch of dense matrices is multiplied as one wide matrix."""
    if dense.ndim == 2:
        return ops._sparse_times_dense(values, dense, pattern)
    if dense.ndim == 1:
        return ops._sparse_times_dense(values, dense.unsqueeze(1), pattern).squeeze(1)
    wide = dense.movedim(-2, 0)
    product = ops._sparse_times_dense(values, wide.flatten(1), pattern)
    return product.unflatten(1, wide.shape[1:]).movedim(0, -2).contiguous()


def matmul(left: Tensor, right: Tensor) -> Tensor:
    _check(left, right)
    if is_sparse(left) and not is_sparse(right) and left.ndim == right.ndim == 3:
        return bmm(left, right)
    if any(each.ndim != 2 for each in filter(is_sparse, (left, right))):
        raise NotImplementedError("a sparse factor must be a matrix, or the first one of bmm")
    if not is_sparse(right):
        return _times_dense(*stored.parts(left)[:2], right)
    if not is_sparse(left):
        values, pattern, _ = stored.parts(right)
        rows = left.reshape(math.prod(left.shape[:-1]), left.shape[-1])
        product = ops._sparse_times_dense(values, rows.T, pattern.transposed)
        return product.T.contiguous().view(*left.shape[:-1], right.shape[1])
    first, second = stored.ordered_parts(left), stored.ordered_parts(right)
    terms = terms_of(first.pattern, second.pattern)
    values = ops._sparse_times_sparse(first.values, second.values, terms, 2)
    return stored.in_layout(values, terms.patterns[2], left.layout)


def _require_dims(name: str, left: Tensor, right: Tensor, dims: tuple[int, int]) -> None:
    if (left.ndim, right.ndim) != dims:
        raise RuntimeError(
            f"{name} expects {dims[0]} and {dims[1]} dims, but got {left.ndim} and {right.ndim}"
        )


def mm(left: Tensor, right: Tensor) -> Tensor:
    _require_dims("mm", left, right, (2, 2))
    return matmul(left, right)


def mv(matrix: Tensor, vector: Tensor) -> Tensor:
    _require_dims("mv", matrix, vector, (2, 1))
    return matmul(matrix, vector)


def bmm(left: Tensor, right: Tensor) -> Tensor:
    """As one matrix with the members on its diagonal."""
    _require_dims("bmm", left, right, (3, 3))
    _check(left, right)
    if is_sparse(right):
        raise NotImplementedError("bmm takes a sparse tensor only as its first factor")
    if len(left) != len(right):
        raise RuntimeError(f"bmm: the batches have {len(left)} and {len(right)} matrices")
    (values, pattern, _), (count, height, width) = stored.parts(left), left.shape
    member, row, column = pattern.coordinates
    places = ops.stack([member * height + row, member * width + column])
    blocks = pattern.moved(places, (count * height, count * width))
    return ops._sparse_times_dense(values, right.flatten(0, 1), blocks).unflatten(
        0, (count, height)
    )


def _added(start: Tensor, product: Tensor, beta: Any, alpha: Any) -> Tensor:
    if not stored.broadcasts_to(start, product):
        raise RuntimeError(f"cannot add shape {list(start.shape)} to {list(product.shape)}")
    if beta == 0:
        return product if alpha == 1 else product * alpha
    return ops.add(start if beta == 1 else start * beta, product, alpha=alpha)


def addmm(start: Tensor, left: Tensor, right: Tensor, beta: Any, alpha: Any) -> Tensor:
    return _added(start, ops.mm(left, right), beta, alpha)


def addmv(start: Tensor, matrix: Tensor, vector: Tensor, beta: Any, alpha: Any) -> Tensor:
    return _added(start, ops.mv(matrix, vector), beta, alpha)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = ops.matmul(inputs, weight.t())
    return product if bias is None else product + bias


def sampled_addmm(start: Tensor, left: Tensor, right: Tensor, beta: Any, alpha: Any) -> Tensor:
    if not is_sparse(start) or is_sparse(left) or is_sparse(right) or start.dense_dim():
        raise RuntimeError("sampled_addmm takes a sparse matrix of numbers, and two dense ones")
    _require_dims("sampled_addmm", left, right, (2, 2))
    _check(left, right)
    if start.shape != (len(left), right.shape[1]) or start.dtype is not left.dtype:
        raise RuntimeError(
            "sampled_addmm: the sparse matrix must have the product's shape and dtype"
        )
    own = stored.parts(start)
    return own.holding(
        _added(own.values, ops._sampled_product(left, right.T, own.pattern), beta, alpha)
    )


def reduced_mm(left: Tensor, right: Tensor, reduce: str) -> Tensor:
    """With the mean or an extreme of each row's terms, in place of their sum."""
    if reduce not in ("mean", "amax", "amin", "max", "min"):
        raise RuntimeError(f"reduce must be sum, mean, amax or amin, but got {reduce!r}")
    if not is_sparse(left) or is_sparse(right):
        raise NotImplementedError(f"reduce={reduce!r} takes a sparse and then a dense matrix")
    _require_dims("mm", left, right, (2, 2))
    _check(left, right)
    values, pattern, _ = stored.parts(left)
    if reduce == "mean":
        counts = pattern.by_rows.starts.diff().clamp_min(1).unsqueeze(1)
        return ops._sparse_times_dense(values, right, pattern) / counts
    rows, columns = pattern.coordinates
    terms = values.unsqueeze(1) * right.index_select(0, columns)
    zeros = terms.new_zeros(len(left), right.shape[1])
    return zeros.index_reduce(0, rows, terms, "a" + reduce[-3:], include_self=False)
