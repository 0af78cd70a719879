"""Other spellings of pooling and interpolation."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor

__all__ = [
    "adaptive_max_pool1d_with_indices", "adaptive_max_pool2d_with_indices",
    "adaptive_max_pool3d_with_indices", "max_pool1d_with_indices", "max_pool2d_with_indices",
    "max_pool3d_with_indices", "upsample", "upsample_bilinear", "upsample_nearest",
]  # fmt: skip


def _with_indices(pool: Callable[..., Any]) -> Callable[..., tuple[Tensor, Tensor]]:
    return functools.partial(pool, return_indices=True)


max_pool1d_with_indices = _with_indices(ops.max_pool1d)
max_pool2d_with_indices = _with_indices(ops.max_pool2d)
max_pool3d_with_indices = _with_indices(ops.max_pool3d)
adaptive_max_pool1d_with_indices = _with_indices(ops.adaptive_max_pool1d)
adaptive_max_pool2d_with_indices = _with_indices(ops.adaptive_max_pool2d)
adaptive_max_pool3d_with_indices = _with_indices(ops.adaptive_max_pool3d)


def upsample(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """The old name of `interpolate`."""
    warnings.warn("upsample is deprecated; use interpolate", stacklevel=2)
    return ops.interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    """`upsample` in its default mode."""
    return upsample(input, size, scale_factor)


def upsample_bilinear(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    """`upsample` in the bilinear mode, with aligned corners."""
    return upsample(input, size, scale_factor, "bilinear", True)
