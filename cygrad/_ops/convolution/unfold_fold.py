"""Sliding windows over the last dims: their count, and copying them to columns and back."""

import functools
import itertools
import math

from cygrad._core.registry import ops
from cygrad._core.tensor.formats import contiguous_format
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.layer_arguments import check_channels_first, per_dim
from cygrad._ops.precision import widened

Ints = tuple[int, ...]


@functools.lru_cache(256)
def positions(size: Ints, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints) -> Ints:
    """How many windows fit along each dim."""
    counts = tuple(
        (length + 2 * pad - gap * (width - 1) - 1) // step + 1
        for length, width, step, pad, gap in zip(
            size, kernel, stride, padding, dilation, strict=True
        )
    )
    if min(counts) < 1 or min(kernel) < 1:
        raise RuntimeError(
            f"A kernel of size {list(kernel)} with dilation {list(dilation)} does not fit in an "
            f"input of size {list(size)} with padding {list(padding)}"
        )
    return counts


def columns(input: Tensor, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints) -> Tensor:
    """(..., *size) to (..., *kernel, *positions)."""
    count, first = len(kernel), input.ndim - len(kernel)
    positions(input.shape[first:], kernel, stride, padding, dilation)
    if any(padding):
        input = ops.constant_pad_nd(input, [pad for pad in reversed(padding) for _ in range(2)])
    for dim, width, step, gap in zip(
        range(first, input.ndim), kernel, stride, dilation, strict=True
    ):
        input = ops.slice(input.unfold(dim, gap * (width - 1) + 1, step), -1, None, None, gap)
    order = [*range(first), *range(first + count, first + 2 * count), *range(first, first + count)]
    return input.permute(order).clone(memory_format=contiguous_format)


def from_columns(
    columns: Tensor, size: Ints, stride: Ints, padding: Ints, dilation: Ints
) -> Tensor:
    """The transpose of `columns`: overlapping windows are summed."""
    count, shape = len(size), columns.shape
    leading, kernel, counts = shape[: -2 * count], shape[-2 * count : -count], shape[-count:]
    padded = [length + 2 * pad for length, pad in zip(size, padding, strict=True)]
    total = widened(columns.new_zeros(())).new_zeros((*leading, *padded))
    for offsets in itertools.product(*map(range, kernel)):
        places = [
            slice(offset * gap, offset * gap + (length - 1) * step + 1, step)
            for offset, gap, length, step in zip(offsets, dilation, counts, stride, strict=True)
        ]
        total[(..., *places)].add_(columns[(..., *offsets, *[slice(None)] * count)])
    inside = [slice(pad, pad + length) for length, pad in zip(size, padding, strict=True)]
    return total[(..., *inside)].to(columns.dtype).contiguous()


def _window(kernel: Ints, dilation: Ints, padding: Ints, stride: Ints) -> list[Ints]:
    return [
        per_dim(kernel, 2, "kernel_size", 1),
        per_dim(stride, 2, "stride", 1),
        per_dim(padding, 2, "padding", 0),
        per_dim(dilation, 2, "dilation", 1),
    ]


def unfold(input: Tensor, kernel: Ints, dilation: Ints, padding: Ints, stride: Ints) -> Tensor:
    check_channels_first("unfold", input.shape, 2)
    blocks = ops._columns(input, *_window(kernel, dilation, padding, stride))
    return blocks.flatten(-2).flatten(-4, -2)


def fold(
    input: Tensor, size: Ints, kernel: Ints, dilation: Ints, padding: Ints, stride: Ints
) -> Tensor:
    check_channels_first("fold", input.shape, 1)
    size = per_dim(size, 2, "output_size", 1)
    kernel, *steps = _window(kernel, dilation, padding, stride)
    counts = positions(size, kernel, *steps)
    channels, rest = divmod(input.shape[-2], math.prod(kernel))
    if rest or input.shape[-1] != math.prod(counts):
        raise RuntimeError(
            f"fold expected channels of {math.prod(kernel)} rows and {math.prod(counts)} columns, "
            f"but got an input of shape {list(input.shape)}"
        )
    blocks = input.reshape(*input.shape[:-2], channels, *kernel, *counts)
    return ops._from_columns(blocks, size, *steps)
