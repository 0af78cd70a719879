"""The products of three factors behind `bilinear`, for a block of its outputs at a time.

All outputs at once would need memory for each sample, output and feature.
"""

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.precision import widened

_TERMS_IN_A_BLOCK = 1 << 19


def _blocks(tensor: Tensor, dim: int, first: Tensor) -> tuple[Tensor, ...]:
    return widened(tensor).split(max(_TERMS_IN_A_BLOCK // max(first.numel(), 1), 1), dim)


def forms(first: Tensor, second: Tensor, weight: Tensor) -> Tensor:
    """`ni,nj,oij->no`."""
    left, right = widened(first).unsqueeze(1), widened(second)
    parts = []
    for block in _blocks(weight, 0, first):
        halves = ops.linear(right, block.flatten(0, 1)).view(len(first), *block.shape[:2])
        parts.append((halves * left).sum(-1))
    return ops.cat(parts, 1).to(first.dtype)


def outer_sum(outputs: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """`no,ni,nj->oij`."""
    left, right = widened(first).unsqueeze(1), widened(second)
    parts = [
        (block.unsqueeze(2) * left).flatten(1).mT @ right for block in _blocks(outputs, 1, first)
    ]
    shape = outputs.shape[1], first.shape[1], second.shape[1]
    return ops.cat(parts).view(shape).to(first.dtype)
