"""Draws on the CPU, whose kernels use a generator's words as PyTorch's do.

That includes the order: a tensor is filled as it lies in memory.
"""

from collections.abc import Callable, Sequence
from typing import Any

from cygrad._core.tensor import generators
from cygrad._core.tensor.generators import Generator
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops import pieces


def _memory_order(tensor: Tensor) -> list[int]:
    strides = tensor.stride()
    # A dim that repeats has no place of its own, and stays where it is.
    dims = [dim for dim, stride in enumerate(strides) if stride]
    ordered = iter(sorted(dims, key=lambda dim: -abs(strides[dim])))
    return [next(ordered) if stride else dim for dim, stride in enumerate(strides)]


def laid_out_as(model: Tensor, draw: Callable[[Sequence[int]], Tensor]) -> Tensor:
    """`draw(shape)`, with the model's shape and the order of its dims in memory."""
    if model.is_contiguous() or not model.is_cpu:
        return draw(model.shape)
    order = _memory_order(model)
    drawn = draw(tuple(model.shape[dim] for dim in order))
    return drawn.permute([order.index(dim) for dim in range(len(order))])


def fill_in_order(tensor: Tensor, formula: pieces.Formula, *operands: Any) -> Tensor:
    """`pieces.fill`, in the order of the tensor's memory."""
    if tensor.is_contiguous() or not tensor.is_cpu:
        return pieces.fill(tensor, formula, *operands)
    order = _memory_order(tensor)
    parts = [
        x.expand(tensor.shape).permute(order) if isinstance(x, Tensor) else x for x in operands
    ]
    if tensor.numel() <= pieces.PIECE:
        return tensor.copy_(laid_out_as(tensor, lambda shape: formula(shape, *parts)))
    pieces.fill(tensor.permute(order), formula, *parts)
    return tensor


def fill(tensor: Tensor, law: str, generator: Generator | None, *parameters: Any) -> Tensor:
    """Write draws into a tensor on the CPU."""
    if generators.draw_over(law, tensor, generator, parameters):
        return tensor

    def draw(shape: Sequence[int]) -> Tensor:
        return generators.drawn(law, shape, tensor.dtype, generator, parameters)

    if law == "normal":  # Its end depends on its length, so it cannot come in pieces.
        return tensor.copy_(draw(tensor.shape))
    return fill_in_order(tensor, draw)
