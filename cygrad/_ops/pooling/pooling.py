"""Maxima and means over windows of the last dims. Indices count through all of those dims."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.conversion import from_numpy
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops import fused
from cygrad._ops.layer_arguments import check_channels_first, check_floating, per_dim
from cygrad._ops.precision import unit_of
from cygrad._ops.ranges import is_moderate
from cygrad._ops.resampling import taps

Ints = tuple[int, ...]


def _check_input(name: str, shape: Ints, count: int) -> None:
    check_channels_first(name, shape, count)
    if 0 in shape[-count - 1 :]:
        raise RuntimeError(f"{name} allows only the batch to be empty, but got shape {list(shape)}")


def _window(
    count: int, kernel: Ints, stride: Ints | None, padding: Ints
) -> tuple[Ints, Ints, Ints]:
    kernel = per_dim(kernel, count, "kernel_size", 1)
    stride = per_dim(stride, count, "stride", 1) if stride else kernel
    return kernel, stride, per_dim(padding, count, "padding", 0)


def _window_count(length: int, width: int, step: int, pad: int, gap: int, ceil: bool) -> int:
    if 2 * pad > width:
        raise RuntimeError(
            f"pad should be at most half of the kernel size, but got pad={pad}, kernel_size={width}"
        )
    count = (length + 2 * pad - gap * (width - 1) - 1 + (step - 1 if ceil else 0)) // step + 1
    if ceil and (count - 1) * step >= length + pad:
        count -= 1
    if count < 1:
        raise RuntimeError(f"Output size is too small: no window fits in a length of {length}")
    return count


def _maxima(input: Tensor, spans: Sequence[tuple[Any, Any]]) -> tuple[Tensor, Tensor]:
    """`spans` has, for each dim, the places in each window and which of them take part."""
    count = len(spans)
    places: Any = np.zeros((), np.int64)
    for length, (sources, used) in zip(input.shape[-count:], spans, strict=True):
        if not used.any(1).all():
            raise RuntimeError("a pooling window lies wholly in the padding")
        if sources.size:  # A repeat of the first place that takes part changes nothing.
            first = np.take_along_axis(sources, used.argmax(1)[:, None], 1)
            sources = np.where(used, sources, first)
        places = np.add.outer(places * length, sources)
    size = places.shape[::2]
    places = places.transpose(*range(0, 2 * count, 2), *range(1, 2 * count, 2))
    places = places.reshape(math.prod(size), max(math.prod(places.shape[count:]), 1))
    table = from_numpy(np.ascontiguousarray(places)).to(input.device)
    leading = input.shape[:-count]
    candidates = input.flatten(-count).index_select(-1, table.view(-1))
    values, choices = candidates.view(*leading, *places.shape).max(-1)
    indices = table.view(-1)[
        choices + ops.arange(len(places), device=input.device) * places.shape[1]
    ]
    return values.view(*leading, *size), indices.view(*leading, *size)


def window_maxima(
    input: Tensor, size: Ints, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints
) -> tuple[Tensor, Tensor]:
    if fused.takes(input):
        return fused.window_maxima(input, size, kernel, stride, padding, dilation)
    spans = []
    for i, length in enumerate(input.shape[-len(size) :]):
        starts = np.arange(size[i]) * stride[i] - padding[i]
        sources = np.add.outer(starts, np.arange(kernel[i]) * dilation[i])
        spans.append((sources, (sources >= 0) & (sources < length)))
    return _maxima(input, spans)


def maxima_backward(grad: Tensor, indices: Tensor, shape: Ints, count: int) -> Tensor:
    if fused.takes_indexed(grad, indices, None):
        return fused.maxima_backward(grad, indices, shape, count)
    zeros = grad.new_zeros((*shape[:-count], math.prod(shape[-count:])))
    return ops.scatter_add(zeros, -1, indices.flatten(-count), grad.flatten(-count)).view(shape)


def _chosen(maxima: tuple[Tensor, Tensor], with_indices: bool) -> Any:
    return (maxima[0], maxima[1]) if with_indices else maxima[0]


@functools.lru_cache(256)
def _max_windows(
    count: int,
    shape: Ints,
    kernel: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil: bool,
) -> tuple[Ints, ...]:
    _check_input(f"max_pool{count}d", shape, count)
    window = *_window(count, kernel, stride, padding), per_dim(dilation, count, "dilation", 1)
    counts = [
        _window_count(length, width, step, pad, gap, ceil)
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
    return _chosen(ops._max_pool(input, *windows), with_indices)


@functools.lru_cache(256)
def _mean_recipes(
    count: int,
    shape: Ints,
    kernel: Ints,
    stride: Ints | None,
    padding: Ints,
    ceil: bool,
    with_pad: bool,
    divisor: int | None,
) -> tuple[taps.Recipe, ...]:
    _check_input(f"avg_pool{count}d", shape, count)
    if divisor == 0:
        raise RuntimeError("divisor must be not zero")
    recipes = []
    window = _window(count, kernel, stride, padding)
    for length, width, step, pad in zip(shape[-count:], *window, strict=True):
        windows = _window_count(length, width, step, pad, 1, ceil)
        recipes.append(("window_mean", length, windows, width, step, pad, with_pad, divisor))
        divisor = divisor and 1
    return tuple(recipes)


def avg_pool(count: int, input: Tensor, *settings: Any) -> Tensor:
    check_floating("avg_pool", input)
    return ops._resample(input, _mean_recipes(count, input.shape, *settings), False)


def lp_pool(
    count: int, input: Tensor, p: float, kernel: Ints, stride: Ints | None, ceil: bool
) -> Tensor:
    if p == 0:
        raise ValueError("norm_type must not be zero")
    if math.isinf(p):
        sign = math.copysign(1, p)
        return sign * max_pool(count, sign * input.abs(), kernel, stride, (0,), (1,), ceil, False)
    if p < 1 or not input.is_floating_point() or is_moderate(input, True, p):
        return _root_of_sums(count, input, p, kernel, stride, ceil)
    _check_input(f"lp_pool{count}d", input.shape, count)
    wide = input.double()
    unit = unit_of(wide, tuple(range(-count, 0)))
    return (_root_of_sums(count, wide / unit, p, kernel, stride, ceil) * unit).to(input.dtype)


def _root_of_sums(
    count: int, input: Tensor, p: float, kernel: Ints, stride: Ints | None, ceil: bool
) -> Tensor:
    mean = avg_pool(count, input**p, kernel, stride, (0,), ceil, True, None)
    # Through `relu`, a sum of zero gets no gradient.
    total = mean.sign() * mean.abs().relu() * math.prod(per_dim(kernel, count, "kernel_size", 1))
    return total ** (1 / p)


def _adaptive_size(name: str, input: Tensor, size: Any, count: int) -> list[tuple[int, int]]:
    """The length of each pooled dim, before and after."""
    if input.ndim < count or 0 in input.shape[-count:]:
        raise RuntimeError(
            f"{name} needs {count} last dims that are not empty, but got shape {list(input.shape)}"
        )
    lengths = input.shape[-count:]
    if isinstance(size, (tuple, list)):
        if len(size) != count:
            raise RuntimeError(f"{name}: output_size must have {count} values, but is {list(size)}")
        size = [old if new is None else new for old, new in zip(lengths, size, strict=True)]
    return list(zip(lengths, per_dim(size, count, "output_size", 0), strict=True))


def adaptive_avg_pool(count: int, input: Tensor, size: Any) -> Tensor:
    name = f"adaptive_avg_pool{count}d"
    lengths = _adaptive_size(name, input, size, count)
    check_floating(name, input)
    if input.ndim > count and all(new == 1 for _, new in lengths):
        return input.mean(tuple(range(-count, 0)), True)
    check_channels_first(name, input.shape, count)
    return ops._resample(input, tuple(("adaptive_mean", *each) for each in lengths), False)


def adaptive_maxima(input: Tensor, size: Ints) -> tuple[Tensor, Tensor]:
    lengths = list(zip(input.shape[-len(size) :], size, strict=True))
    if all(new and old % new == 0 for old, new in lengths):
        kernel = tuple(old // new for old, new in lengths)
        return window_maxima(input, size, kernel, kernel, (0,) * len(size), (1,) * len(size))
    return _maxima(input, [taps.adaptive_spans(*each) for each in lengths])


def adaptive_max_pool(count: int, input: Tensor, size: Any, with_indices: bool) -> Any:
    name = f"adaptive_max_pool{count}d"
    _check_input(name, input.shape, count)
    size = [new for _, new in _adaptive_size(name, input, size, count)]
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
    _check_input(name, input.shape, count)
    if indices.shape != input.shape:
        raise RuntimeError(f"{name} expected indices of shape {list(input.shape)}")
    kernel, stride, padding = _window(count, kernel, stride, padding)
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
    _check_input(name, input.shape, count)
    leading, lengths = input.shape[:-count], input.shape[-count:]
    if (size is None) == (ratio is None):
        raise ValueError(f"{name} needs exactly one of output_size and output_ratio")
    if size is None:
        size = tuple(int(each) for each in np.multiply(lengths, ratio))
    size, kernel = per_dim(size, count, "output_size", 1), per_dim(kernel, count, "kernel_size", 1)
    if samples is None:
        samples = input.new_empty((*leading, count)).uniform_()
    offsets = samples.detach().reshape(-1, count).unbind(1)[:: -1 if count == 2 else 1]
    places = ops.zeros((len(offsets[0]), 1, 1), dtype=ops.dtypes["int64"], device=input.device)
    for length, windows, width, offset in zip(lengths, size, kernel, offsets, strict=True):
        if windows + width - 1 > length:
            raise RuntimeError(f"{name}: {windows} windows of {width} do not fit in {length}")
        numbers = ops.arange(windows, device=input.device)
        # Dividing last, and in float64, keeps the starts that are whole numbers exact.
        scaled = (numbers + offset.double().unsqueeze(1)) * (length - width)
        starts = (scaled / max(windows - 1, 1)).long()
        starts = starts - starts[:, :1]
        starts = ops.where(numbers == windows - 1, length - width, starts)
        along = starts.unsqueeze(2) + ops.arange(width, device=input.device)
        places = places[:, :, None, :, None] * length + along[:, None, :, None, :]
        places = places.flatten(3).flatten(1, 2)
    planes = input.reshape(len(places), math.prod(lengths))
    values, choices = planes.gather(1, places.flatten(1)).view(places.shape).max(2, True)
    shape = *leading, *size
    return _chosen((values.view(shape), places.gather(2, choices).view(shape)), with_indices)
