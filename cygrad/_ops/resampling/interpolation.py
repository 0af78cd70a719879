"""Resizing images, and moving their pixels between channels and space."""

import math
import operator
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.formats import contiguous_format
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.layer_arguments import check_floating

_DIMS_OF_MODE = {"linear": 1, "bilinear": 2, "bicubic": 2, "lanczos": 2, "trilinear": 3}


def _for_each_dim(value: Any, count: int, name: str) -> list[Any]:
    if not isinstance(value, (tuple, list)):
        return [value] * count
    if len(value) != count:
        raise ValueError(f"The input has {count} spatial dimensions, but {name} is {list(value)}")
    return list(value)


def _sizes_and_ratios(
    lengths: tuple[int, ...], size: Any, factor: Any, recompute: bool | None
) -> tuple[list[int], list[float]]:
    """The new lengths, and how many old pixels one new one covers."""
    if (size is None) == (factor is None):
        raise ValueError("exactly one of size and scale_factor should be defined")
    if factor is None:
        if recompute:
            raise ValueError("recompute_scale_factor is not meaningful with an explicit size.")
        sizes = [operator.index(each) for each in _for_each_dim(size, len(lengths), "size")]
    else:
        factors = [float(each) for each in _for_each_dim(factor, len(lengths), "scale_factor")]
        sizes = [math.floor(each * length) for each, length in zip(factors, lengths, strict=True)]
    if min(*sizes, *lengths) <= 0:
        raise RuntimeError(
            f"Input and output sizes should be greater than 0, but are {list(lengths)} and {sizes}"
        )
    if factor is None or recompute:
        return sizes, [old / new for old, new in zip(lengths, sizes, strict=True)]
    return sizes, [1 / each for each in factors]


def interpolate(
    input: Tensor,
    size: Any,
    factor: Any,
    mode: str,
    aligned: bool | None,
    recompute: bool | None,
    antialias: bool,
) -> Tensor:
    count = input.ndim - 2
    blends = mode not in ("nearest", "nearest-exact", "area")
    if aligned is not None and not blends:
        raise ValueError(f"align_corners cannot be set with the mode {mode!r}")
    if not 1 <= count <= 3 or (blends and _DIMS_OF_MODE.get(mode) != count):
        raise NotImplementedError(f"interpolate has no mode {mode!r} for a {input.ndim}D input")
    if antialias and not (blends and count == 2):
        raise ValueError("antialias is restricted to the bilinear, bicubic and lanczos modes")
    if mode == "lanczos" and (aligned or not antialias):
        raise ValueError("the lanczos mode needs antialias=True and align_corners=False")
    lengths = input.shape[2:]
    sizes, ratios = _sizes_and_ratios(lengths, size, factor, recompute)
    for dim, (old, new) in enumerate(zip(lengths, sizes, strict=True)):
        if aligned:
            ratios[dim] = (old - 1) / (new - 1) if new > 1 else 0.0
        elif mode == "nearest" and count == 2 and new in (old, 2 * old):
            ratios[dim] = old / new
    if input.dtype is not ops.dtypes["uint8"]:
        check_floating("interpolate", input)
    ratios += [0.0] * (3 - count)
    return ops._resize(input, lengths, sizes, mode, bool(aligned), antialias, *ratios, False)


def _rearranged(tensor: Tensor, split: tuple[int, ...], order: tuple[int, ...]) -> Tensor:
    """A copy whose last three dims are split into five, which are put in the given order."""
    leading = tensor.shape[:-3]
    dims = (*range(len(leading)), *(len(leading) + dim for dim in order))
    return tensor.reshape(*leading, *split).permute(dims).clone(memory_format=contiguous_format)


def _check_shuffle(
    name: str, input: Tensor, factor: int, lengths: tuple[int, ...], unit: int
) -> None:
    if input.ndim < 3 or factor <= 0 or any(length % unit for length in lengths):
        raise RuntimeError(
            f"{name} needs a positive factor that divides an input of at least 3 dims, but got "
            f"{factor} for shape {list(input.shape)}"
        )


def pixel_shuffle(input: Tensor, factor: int) -> Tensor:
    _check_shuffle("pixel_shuffle", input, factor, input.shape[-3:-2], factor**2)
    *leading, channels, height, width = input.shape
    channels //= factor**2
    output = _rearranged(input, (channels, factor, factor, height, width), (0, 3, 1, 4, 2))
    return output.view(*leading, channels, height * factor, width * factor)


def pixel_unshuffle(input: Tensor, factor: int) -> Tensor:
    _check_shuffle("pixel_unshuffle", input, factor, input.shape[-2:], factor)
    *leading, channels, height, width = input.shape
    height, width = height // factor, width // factor
    output = _rearranged(input, (channels, height, factor, width, factor), (0, 2, 4, 1, 3))
    return output.view(*leading, channels * factor**2, height, width)


def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    _check_shuffle("channel_shuffle", input, groups, input.shape[1:2], groups)
    samples, channels, *rest = input.shape
    grouped = input.reshape(samples, groups, channels // groups, *rest).transpose(1, 2)
    return grouped.clone(memory_format=contiguous_format).view(input.shape)
