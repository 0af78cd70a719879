"""Scaling a gradient down."""

from cygrad._core.tensor.tensor import Tensor


def scale(tensor: Tensor, factor: Tensor) -> None:
    tensor.mul_(factor)
