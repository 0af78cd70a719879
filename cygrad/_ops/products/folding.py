"""A product of broadcast batches that repeats neither factor."""

import math

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor


def _folded(factor: Tensor, shared: list[int], own: list[int], others: list[int]) -> Tensor:
    """One stack, in which the batch dims that only this factor has belong to the rows."""
    shape, ndim = factor.shape, factor.ndim
    rows = math.prod(shape[dim] for dim in own) * shape[-2]
    arranged = factor.permute(*shared, *own, *others, ndim - 2, ndim - 1)
    return arranged.reshape(math.prod(shape[dim] for dim in shared), rows, shape[-1])


def folded_product(left: Tensor, right: Tensor, batch: tuple[int, ...]) -> Tensor:
    ndim = len(batch)
    left, right = (each[(None,) * (ndim + 2 - each.ndim)] for each in (left, right))
    shared = [dim for dim in range(ndim) if left.shape[dim] == right.shape[dim]]
    down = [dim for dim in range(ndim) if dim not in shared and right.shape[dim] == 1]
    across = [dim for dim in range(ndim) if dim not in shared and left.shape[dim] == 1]
    product = ops.bmm(
        _folded(left, shared, down, across), _folded(right.mT, shared, across, down).mT
    )
    shape, order = (
        (*batch, left.shape[-2], right.shape[-1]),
        (*shared, *down, ndim, *across, ndim + 1),
    )
    back = [order.index(dim) for dim in range(ndim + 2)]
    return product.view([shape[dim] for dim in order]).permute(back).contiguous()
