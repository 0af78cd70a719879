"""Maxima over windows of the last dims. Indices count through all of those dims."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.layer_arguments import per_dim
from cygrad._ops.pooling.pool_windows import (
    Ints,
    adaptive_size,
    check_input,
    settings_of,
    window_count,
)
from cygrad._ops.resampling import planes

# Along one dim: each window's first and last place, the gap between places, and the most of them.
Spans = tuple[Tensor, Tensor, int, int]


def allocate(input: Tensor, size: Ints) -> tuple[Tensor, Tensor]:
    shape = (*input.shape[: -len(size)], *size)
    return input.new_empty(shape), input.new_empty(shape, dtype=ops.dtypes["int64"])


def _along_last(input: Tensor, spans: Spans) -> tuple[Tensor, Tensor]:
    first, last, gap, width = spans
    found: Any = None
    for group in planes.tap_groups(input, first.shape[-1], width):
        steps = ops.arange(group.start, group.stop, device=input.device) * gap
        # A repeat of the last place changes nothing.
        places = ops.minimum(first.unsqueeze(-1) + steps, last.unsqueeze(-1))
        candidates = input.gather(-1, places.flatten(-2).expand(*input.shape[:-1], -1))
        values, choices = candidates.unflatten(-1, places.shape[-2:]).max(-1)
        choices += group.start
        if found is not None:
            better = (values > found[0]) | values.isnan()
            values, choices = values.where(better, found[0]), choices.where(better, found[1])
        found = values, choices
    return found[0], ops.minimum(first + found[1] * gap, last)


def _maxima(input: Tensor, spans: Sequence[Spans]) -> tuple[Tensor, Tensor]:
    """One dim after another. Starting with the last keeps the first of equal values."""
    count = len(spans)
    values, indices = _along_last(input, spans[-1])
    for done in range(1, count):
        values, places = _along_last(values.movedim(-1, -count), spans[-1 - done])
        indices = indices.movedim(-1, -count).gather(-1, places)
        indices += places * math.prod(input.shape[-done:])
    return values.movedim(-1, -count).contiguous(), indices.movedim(-1, -count).contiguous()


def sliding_maxima(
    input: Tensor, size: Ints, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints
) -> tuple[Tensor, Tensor]:
    spans = []
    settings = zip(input.shape[-len(size) :], size, kernel, stride, padding, dilation, strict=True)
    for length, count, width, step, pad, gap in settings:
        starts = ops.arange(count, device=input.device) * step - pad
        last = starts + ((length - 1 - starts) // gap).clamp(max=width - 1) * gap
        spans.append((ops.maximum(starts, starts % gap), last, gap, min(width, length)))
    return _maxima(input, spans)


def adaptive_maxima(input: Tensor, size: Ints) -> tuple[Tensor, Tensor]:
    if 0 in size:
        return allocate(input, size)
    spans = []
    for length, count in zip(input.shape[-len(size) :], size, strict=True):
        edges = ops.arange(count + 1, device=input.device) * length
        spans.append((edges[:-1] // count, (edges[1:] - 1) // count, 1, length // count + 2))
    return _maxima(input, spans)


def fractional_maxima(
    input: Tensor, offsets: Tensor, size: Ints, kernel: Ints
) -> tuple[Tensor, Tensor]:
    rank, spans = len(size), []
    shifts = offsets.reshape(*input.shape[:-rank], *[1] * rank, rank).unbind(-1)
    for length, count, width, shift in zip(input.shape[-rank:], size, kernel, shifts, strict=True):
        numbers, room = ops.arange(count, device=input.device), length - width
        # Dividing last keeps the starts that are whole numbers exact.
        starts = ((numbers + shift) * room / max(count - 1, 1)).long()
        starts = ops.where(numbers == count - 1, room, (starts - starts[..., :1]).clamp(0, room))
        spans.append((starts, starts + (width - 1), 1, width))
    return _maxima(input, spans)


def spread(grad: Tensor, indices: Tensor, lengths: Ints) -> Tensor:
    count = len(lengths)
    leading = grad.shape[:-count]
    zeros = grad.new_zeros((*leading, math.prod(lengths)))
    totals = ops.scatter_add(zeros, -1, indices.flatten(-count), grad.flatten(-count))
    return totals.view(*leading, *lengths)


def _chosen(maxima: tuple[Tensor, Tensor], with_indices: bool) -> Any:
    return (maxima[0], maxima[1]) if with_indices else maxima[0]


@functools.lru_cache(256)  # An entry holds at most 40 integers, so all are under 1 MB.
def _max_windows(
    count: int,
    shape: Ints,
    kernel: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil: bool,
) -> tuple[Ints, ...]:
    check_input(f"max_pool{count}d", shape, count)
    window = *settings_of(count, kernel, stride, padding), per_dim(dilation, count, "dilation", 1)
    counts = [
        window_count(length, width, step, pad, gap, ceil)
        for length, width, step, pad, gap in zip(shape[-count:], *window, strict=True)
    ]
    return tuple(counts), *window


def max_pool(
    count: int,
    input: Tensor,
    kernel: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil: bool,
    with_indices: bool,
) -> Any:
    windows = _max_windows(count, input.shape, kernel, stride, padding, dilation, ceil)
    if with_indices or input.requires_grad:
        return _chosen(ops._max_pool(input, *windows), with_indices)
    return ops._max_pool_values(input, *windows)


def adaptive_max_pool(count: int, input: Tensor, size: Any, with_indices: bool) -> Any:
    name = f"adaptive_max_pool{count}d"
    check_input(name, input.shape, count)
    size, lengths = adaptive_size(name, input, size, count), input.shape[-count:]
    if all(new and old % new == 0 for old, new in zip(lengths, size, strict=True)):
        kernel = tuple(old // new for old, new in zip(lengths, size, strict=True))
        return max_pool(count, input, kernel, None, (0,), (1,), False, with_indices)
    return _chosen(ops._adaptive_max_pool(input, size), with_indices)


def max_unpool(
    count: int,
    input: Tensor,
    indices: Tensor,
    kernel: Ints,
    stride: Ints | None,
    padding: Ints,
    size: Ints | None,
) -> Tensor:
    name = f"max_unpool{count}d"
    check_input(name, input.shape, count)
    if indices.shape != input.shape:
        raise RuntimeError(f"{name} expected indices of shape {list(input.shape)}")
    kernel, stride, padding = settings_of(count, kernel, stride, padding)
    lengths = input.shape[-count:]
    natural = [(lengths[i] - 1) * stride[i] + kernel[i] - 2 * padding[i] for i in range(count)]
    if size is None:
        size = tuple(natural)
    elif len(size) not in (count, count + 2) or any(
        abs(size[i] - natural[i]) >= stride[i] for i in range(-count, 0)
    ):
        raise ValueError(f"{name}: output_size {list(size)} is not within a stride of {natural}")
    zeros = input.new_zeros((*input.shape[:-count], math.prod(size[-count:])))
    output = ops.scatter(zeros, -1, indices.flatten(-count), input.flatten(-count))
    return output.view(*input.shape[:-count], *size[-count:])


def fractional_max_pool(
    count: int,
    input: Tensor,
    kernel: Ints,
    size: Ints | None,
    ratio: Any,
    with_indices: bool,
    samples: Tensor | None,
) -> Any:
    name = f"fractional_max_pool{count}d"
    check_input(name, input.shape, count)
    leading, lengths = input.shape[:-count], input.shape[-count:]
    if (size is None) == (ratio is None):
        raise ValueError(f"{name} needs exactly one of output_size and output_ratio")
    if size is None:
        size = tuple(int(each) for each in np.multiply(lengths, ratio))
    size, kernel = per_dim(size, count, "output_size", 1), per_dim(kernel, count, "kernel_size", 1)
    for length, windows, width in zip(lengths, size, kernel, strict=True):
        if windows + width - 1 > length:
            raise RuntimeError(f"{name}: {windows} windows of {width} do not fit in {length}")
    if samples is None:
        samples = input.new_empty((*leading, count)).uniform_()
    offsets = samples.detach().double().reshape(*leading, count)
    if count == 2:  # The samples of an image have the last dim's first.
        offsets = offsets.flip(-1)
    return _chosen(ops._fractional_max_pool(input, offsets, size, kernel), with_indices)
