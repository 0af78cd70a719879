"""The dtypes and the units in which operators compute, where their arguments' will not do."""

from collections.abc import Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor

HALVES = frozenset(
    each for each in ops.dtypes.values() if each.is_floating_point and each.itemsize == 2
)


def is_half(tensor: Tensor) -> bool:
    """Whether it is float16 or bfloat16."""
    return tensor.dtype in HALVES


def has_short_range(tensor: Tensor) -> bool:
    """Whether its squares are sure to fit float32. Those of bfloat16 are not."""
    return tensor.dtype is ops.dtypes["float16"]


def widened(tensor: Tensor) -> Tensor:
    """Halves as float32, so that what is computed from them is rounded once."""
    return tensor.float() if tensor.dtype in HALVES else tensor


def inexact(tensor: Tensor) -> Tensor:
    """Integers and booleans in the default dtype."""
    return tensor if tensor.is_floating_point() or tensor.is_complex() else tensor * 1.0


def peak_of(tensor: Tensor, dim: Sequence[int] | int | None) -> Tensor:
    """The largest magnitude along dims, which are kept. It has no history."""
    tensor = tensor.detach()
    if tensor.numel() == 0:
        return tensor.abs().sum(dim, True)
    if tensor.is_complex():
        return ops.maximum(peak_of(tensor.real, dim), peak_of(tensor.imag, dim))
    return ops.maximum(tensor.amax(dim, True), -tensor.amin(dim, True))


def unit_near(size: Tensor) -> Tensor:
    """A power of two near each size, or 1. Dividing by it is exact, and brings values near 1."""
    return ops._leading_power(size, 1022.0 if size.dtype.itemsize == 8 else 126.0)


def unit_of(tensor: Tensor, dim: Sequence[int] | int | None) -> Tensor:
    return unit_near(peak_of(tensor, dim))
