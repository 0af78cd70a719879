"""Reductions that are built from others, and the gradients that need care at special points."""

from collections.abc import Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.copies.shapes import distinct_dims
from cygrad._ops.precision import widened
from cygrad._ops.reductions.reductions import restore

Dims = Sequence[int] | None


def extreme_backward(
    grad: Tensor, tensor: Tensor, result: Tensor, dim: Dims, keepdim: bool
) -> Tensor:
    """Ties share the gradient evenly."""
    shape = tensor.shape
    chosen = ops._same(tensor, restore(result, shape, dim, keepdim))
    return ops.where(chosen, restore(grad, shape, dim, keepdim) / chosen.sum(dim, True), 0)


def position_of_extreme(tensor: Tensor, dim: int | None, keepdim: bool, largest: bool) -> Tensor:
    find = ops.max if largest else ops.min
    if dim is not None:
        return find(tensor, dim, keepdim)[1]
    position = find(tensor.reshape(-1), 0)[1]
    return position.view([1] * tensor.ndim) if keepdim else position


def product_of_others(tensor: Tensor, dim: int) -> Tensor:
    """For each element, the product of the others along `dim`."""
    return ops._products_of_others(tensor, None, dim)


def products_by_tree(tensor: Tensor, weight: Tensor | None, dim: int) -> Tensor:
    """`product_of_others`, times each line's weight.

    It multiplies up a binary tree and back down, and never divides, so it and all its derivatives
    are exact with zeros, and do not underflow before the result does.
    """
    if tensor.ndim == 0:
        return products_by_tree(tensor.unsqueeze(0), weight, dim).squeeze(0)
    level = widened(tensor).movedim(dim, 0)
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
    others = others[:length].movedim(0, dim)
    return (others if weight is None else others * weight).to(tensor.dtype)


def prod_backward(grad: Tensor, tensor: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    factors = tensor.to(grad.dtype).conj()
    if dim is None:
        return ops._products_of_others(factors.reshape(-1), grad, 0).reshape(tensor.shape)
    return ops._products_of_others(factors, restore(grad, tensor.shape, dim, keepdim), dim)


def truth(tensor: Tensor, dim: Dims, keepdim: bool, every: bool) -> Tensor:
    """`all` or `any`."""
    flags = tensor.bool()
    if dim is not None and not distinct_dims(dim, tensor.ndim):
        found = flags.clone()
    elif tensor.numel() == 0:
        found = flags.sum(dim, keepdim).bool().fill_(every)
    else:
        found = (ops.amin if every else ops.amax)(flags, dim, keepdim)
    return found.to(tensor.dtype) if tensor.dtype is ops.dtypes["uint8"] else found
