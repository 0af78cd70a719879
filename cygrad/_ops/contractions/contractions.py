"""Products of tensors that come down to a reshape and one multiplication."""

import math
from collections.abc import Sequence
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.copies.shapes import broadcast, distinct_dims


def _paired_dims(dims: Any, left: Tensor, right: Tensor) -> tuple[Sequence[int], Sequence[int]]:
    if isinstance(dims, Tensor):
        dims = dims.item() if dims.numel() == 1 else dims.tolist()
    if isinstance(dims, int):
        if not 0 <= dims <= min(left.ndim, right.ndim):
            raise RuntimeError(
                f"tensordot cannot contract {dims} dims of a {left.ndim}-D and a {right.ndim}-D "
                "tensor"
            )
        return range(left.ndim - dims, left.ndim), range(dims)
    if isinstance(dims, (list, tuple)) and len(dims) == 2:
        first, second = ([each] if isinstance(each, int) else each for each in dims)
        if len(first) == len(second):
            return distinct_dims(first, left.ndim), distinct_dims(second, right.ndim)
    raise RuntimeError(f"tensordot expects a count or two equally long lists of dims, not {dims!r}")


def tensordot(left: Tensor, right: Tensor, dims: Any) -> Tensor:
    first, second = _paired_dims(dims, left, right)
    for i, j in zip(first, second, strict=True):
        if left.size(i) == right.size(j):
            continue
        if right.size(j) == 1:
            left = left.sum(i, True, dtype=left.dtype)
        elif left.size(i) == 1:
            right = right.sum(j, True, dtype=right.dtype)
        else:
            raise RuntimeError(
                f"contracted dimensions need to match, but first has size {left.size(i)} in dim "
                f"{i} and second has size {right.size(j)} in dim {j}"
            )
    rows = [dim for dim in range(left.ndim) if dim not in first]
    columns = [dim for dim in range(right.ndim) if dim not in second]
    heights, widths = [left.shape[dim] for dim in rows], [right.shape[dim] for dim in columns]
    depth = math.prod(left.shape[dim] for dim in first)
    left = left.permute((*rows, *first)).reshape(math.prod(heights), depth)
    right = right.permute((*second, *columns)).reshape(depth, math.prod(widths))
    return left.mm(right).view((*heights, *widths))


def inner(left: Tensor, right: Tensor) -> Tensor:
    if left.ndim == 0 or right.ndim == 0:
        return left * right
    if left.shape[-1] != right.shape[-1]:
        raise RuntimeError(
            "inner() the last dimension must match on both input tensors but got shapes "
            f"{list(left.shape)} and {list(right.shape)}"
        )
    return tensordot(left, right, ([-1], [-1]))


def kron(left: Tensor, right: Tensor) -> Tensor:
    ndim = max(left.ndim, right.ndim)
    outer, inside = ((1,) * (ndim - each.ndim) + each.shape for each in (left, right))
    blocks = left.reshape([n for length in outer for n in (length, 1)]) * right.reshape(
        [n for length in inside for n in (1, length)]
    )
    return blocks.reshape([a * b for a, b in zip(outer, inside, strict=True)])


def cross(left: Tensor, right: Tensor, dim: int | None) -> Tensor:
    if dim is None:
        if 3 not in left.shape:
            raise RuntimeError("cross: no dimension of size 3 in input")
        dim = left.shape.index(3)
    if left.ndim != right.ndim or left.size(dim) != 3 or right.size(dim) != 3:
        raise RuntimeError(
            f"cross: the inputs must have equally many dimensions and length 3 in dimension {dim}, "
            f"but have shapes {list(left.shape)} and {list(right.shape)}"
        )
    if left.dtype is not right.dtype:
        raise RuntimeError(f"cross: found the dtypes {left.dtype} and {right.dtype}")
    (a, b, c), (x, y, z) = (each.unbind(dim) for each in broadcast([left, right]))
    return ops.stack([b * z - c * y, c * x - a * z, a * y - b * x], dim)


def summed_bmm(batch1: Tensor, batch2: Tensor) -> Tensor:
    if batch1.ndim != 3 or batch2.ndim != 3 or batch1.shape[::2] != batch2.shape[:2]:
        raise RuntimeError(
            f"addbmm: batches of shapes {list(batch1.shape)} and {list(batch2.shape)} cannot be "
            "multiplied"
        )
    return tensordot(batch1, batch2, ([0, 2], [0, 1]))


def addr(addend: Tensor, vec1: Tensor, vec2: Tensor, beta: complex, alpha: complex) -> Tensor:
    product = ops.outer(vec1, vec2)
    addend = addend.expand(product.shape)
    if addend.dtype is product.dtype is ops.dtypes["bool"]:
        return addend & bool(beta) | product & bool(alpha)
    if beta == 0:  # Even a NaN is ignored.
        addend = ops.where(addend.new_zeros((), dtype=bool), addend, False)
    return ops.add(addend if beta == 1 else addend * beta, product, alpha=alpha)
