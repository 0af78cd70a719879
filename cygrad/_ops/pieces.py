"""Elementwise work in pieces of a bounded size, so that its temporaries need little memory.

Pieces follow each other in row-major order, so a generator gives them the numbers that it would
give the whole.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from cygrad._core.dispatch.modes import batch_levels
from cygrad._core.registry import ops
from cygrad._core.tensor.devices import device as Device
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.lending import overlap
from cygrad._core.transforms.levels import levels_in
from cygrad._ops.tracking import is_tracked

# It gets a shape, and the operands or their parts in that shape, and gives values in that shape.
Formula = Callable[..., Tensor]

# Both hold whole blocks of normals. On a GPU, a launch costs as much as very many elements.
PIECE, _GPU_PIECE = 1 << 18, 1 << 24


def piece_for(count: int, device: Device, *operands: Any) -> int | None:
    """How many elements to take at a time, or None for all at once."""
    if count <= PIECE or batch_levels() or levels_in(operands):
        return None
    if is_tracked(*(each for each in operands if isinstance(each, Tensor))):
        return None
    size = PIECE if device.type == "cpu" else _GPU_PIECE
    return size if count > size else None


def _boxes(tensor: Tensor, start: int, stop: int) -> Iterator[Tensor]:
    """Views that together hold a range of the flattened tensor."""
    if tensor.ndim == 1 or tensor.is_contiguous():
        yield tensor.view(-1)[start:stop]
        return
    width = tensor.numel() // len(tensor)
    while start < stop:
        row, offset = divmod(start, width)
        if offset == 0 and (rows := (stop - start) // width):
            yield tensor[row : row + rows]
            start += rows * width
        else:
            count = min(stop - start, width - offset)
            yield from _boxes(tensor[row], offset, offset + count)
            start += count


def _part(operand: Any, shape: Sequence[int], start: int, stop: int) -> Any:
    if not isinstance(operand, Tensor) or operand.ndim == 0:
        return operand
    parts = [box.reshape(-1) for box in _boxes(operand.expand(shape), start, stop)]
    return parts[0] if len(parts) == 1 else ops.cat(parts)


def _write(tensor: Tensor, size: int, formula: Formula, operands: Sequence[Any]) -> Tensor:
    for start in range(0, tensor.numel(), size):
        stop = min(start + size, tensor.numel())
        parts = [_part(each, tensor.shape, start, stop) for each in operands]
        values, done = formula((stop - start,), *parts), 0
        for box in _boxes(tensor, start, stop):
            box.copy_(values[done : done + box.numel()].view(box.shape))
            done += box.numel()
    return tensor


def computed(
    shape: Sequence[int], dtype: DType, device: Device, formula: Formula, *operands: Any
) -> Tensor:
    """A new tensor of the formula's values. The operands broadcast to its shape."""
    size = piece_for(math.prod(shape), device, *operands)
    if size is None:
        return formula(shape, *operands).to(dtype)
    return _write(ops.empty(shape, dtype=dtype, device=device), size, formula, operands)


def fill(tensor: Tensor, formula: Formula, *operands: Any) -> Tensor:
    """Writes the formula's values into a tensor."""
    size = piece_for(tensor.numel(), tensor.device, *operands)
    if size is None:
        return tensor.copy_(formula(tensor.shape, *operands))
    # One write is one node, and is refused as a whole if the tensor is expanded.
    if (
        is_tracked(tensor)
        or any(n > 1 and step == 0 for n, step in zip(tensor.shape, tensor.stride(), strict=True))
        or any(isinstance(each, Tensor) and overlap(each, tensor) for each in operands)
    ):
        return tensor.copy_(_write(tensor.new_empty(tensor.shape), size, formula, operands))
    return _write(tensor, size, formula, operands)
