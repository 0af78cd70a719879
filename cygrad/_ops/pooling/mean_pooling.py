"""Means, and roots of sums of powers, over windows of the last dims."""

import functools
import math
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.layer_arguments import check_channels_first, check_floating
from cygrad._ops.pooling.max_pooling import max_pool
from cygrad._ops.pooling.pool_windows import (
    Ints,
    adaptive_size,
    check_input,
    settings_of,
    window_count,
)
from cygrad._ops.precision import inexact, unit_of


@functools.lru_cache(256)  # An entry holds at most 40 integers, so all are under 1 MB.
def _windows(
    name: str, count: int, shape: Ints, kernel: Ints, stride: Ints | None, padding: Ints, ceil: bool
) -> tuple[Ints, ...]:
    """The lengths before and after, the kernel, the stride and the padding."""
    check_input(f"{name}{count}d", shape, count)
    lengths, settings = tuple(shape[-count:]), settings_of(count, kernel, stride, padding)
    size = [
        window_count(length, width, step, pad, 1, ceil)
        for length, width, step, pad in zip(lengths, *settings, strict=True)
    ]
    return lengths, tuple(size), *settings


def avg_pool(
    count: int,
    input: Tensor,
    kernel: Ints,
    stride: Ints | None,
    padding: Ints,
    ceil: bool,
    with_pad: bool,
    divisor: int | None,
) -> Tensor:
    check_floating("avg_pool", input)
    if divisor == 0:
        raise RuntimeError("divisor must be not zero")
    windows = _windows("avg_pool", count, input.shape, kernel, stride, padding, ceil)
    return ops._avg_pool(input, *windows, with_pad, divisor, False)


def adaptive_avg_pool(count: int, input: Tensor, size: Any) -> Tensor:
    name = f"adaptive_avg_pool{count}d"
    size = adaptive_size(name, input, size, count)
    check_floating(name, input)
    if input.ndim > count and size == (1,) * count:
        return input.mean(tuple(range(-count, 0)), True)
    check_channels_first(name, input.shape, count)
    return ops._resize(input, input.shape[-count:], size, "area", False, False, 0, 0, 0, False)


def lp_pool(
    count: int, input: Tensor, p: float, kernel: Ints, stride: Ints | None, ceil: bool
) -> Tensor:
    if p == 0:
        raise ValueError("norm_type must not be zero")
    if math.isinf(p):
        sizes = input.abs() if p > 0 else -input.abs()
        peaks = max_pool(count, sizes, kernel, stride, (0,), (1,), ceil, False)
        return inexact(peaks if p > 0 else -peaks)
    input = inexact(input)
    check_floating("lp_pool", input)
    windows = _windows("lp_pool", count, input.shape, kernel, stride, (0,), ceil)
    return ops._lp_pool(input, p, *windows[1:4])


def _window_sums(
    terms: Tensor, lengths: Ints, size: Ints, kernel: Ints, stride: Ints, transposed: bool
) -> Tensor:
    """A window that is cut short counts as if it were whole."""
    padding = (0,) * len(size)
    means = ops._avg_pool(terms, lengths, size, kernel, stride, padding, True, None, transposed)
    return means * math.prod(kernel)


def _in_units(input: Tensor, p: float, count: int) -> tuple[Tensor, Tensor | float]:
    """In float64, and in a unit for each plane at which no power overflows."""
    wide = input.double()
    unit = unit_of(wide, tuple(range(-count, 0))) if p >= 1 else 1.0
    return wide / unit, unit


def root_of_sums(input: Tensor, p: float, size: Ints, kernel: Ints, stride: Ints) -> Tensor:
    scaled, unit = _in_units(input, p, len(size))
    totals = _window_sums(scaled.pow_(p), input.shape[-len(size) :], size, kernel, stride, False)
    return totals.pow_(1 / p).mul_(unit).to(input.dtype)


def root_of_sums_backward(
    grad: Tensor, input: Tensor, p: float, size: Ints, kernel: Ints, stride: Ints
) -> Tensor:
    """A window whose sum is zero passes on no gradient."""
    windows = input.shape[-len(size) :], size, kernel, stride
    scaled, _ = _in_units(input, p, len(size))
    totals = _window_sums(scaled**p, *windows, False)
    factors = ops.where(totals == 0, 0, grad * ops.where(totals == 0, 1, totals) ** (1 / p - 1))
    return ops._weighted(scaled ** (p - 1), _window_sums(factors, *windows, True)).to(input.dtype)
