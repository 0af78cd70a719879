"""Questions about tensors that have a Python value for an answer."""

from cygrad._core.tensor import Tensor

__all__ = ["is_complex", "is_floating_point", "is_inference", "is_tensor", "numel"]


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a tensor."""
    return isinstance(obj, Tensor)


def is_floating_point(input: Tensor) -> bool:
    """Whether the dtype is a real floating-point type."""
    return Tensor.is_floating_point(input)


def is_complex(input: Tensor) -> bool:
    """Whether the dtype is complex."""
    return Tensor.is_complex(input)


def is_inference(input: Tensor) -> bool:
    """Whether the tensor was made inside `inference_mode`."""
    return Tensor.is_inference(input)


def numel(input: Tensor) -> int:
    """The number of elements."""
    return Tensor.numel(input)
