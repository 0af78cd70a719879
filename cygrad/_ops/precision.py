"""The dtypes in which operators compute, where those of their arguments will not do."""

from cygrad._core.registry import ops
from cygrad._core.tensor import Tensor


def widened(tensor: Tensor) -> Tensor:
    """float16 as float32, so that what is computed from it is rounded once."""
    return tensor.float() if tensor.dtype is ops.dtypes["float16"] else tensor


def inexact(tensor: Tensor) -> Tensor:
    """Integers and booleans in the default dtype."""
    return tensor if tensor.is_floating_point() or tensor.is_complex() else tensor * 1.0
