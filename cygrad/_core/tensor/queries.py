"""Questions about tensors that have a Python value for an answer."""

from cygrad._core.tensor.tensor import Tensor, install

__all__ = [
    "get_device", "is_complex", "is_conj", "is_floating_point",
    "is_inference", "is_neg", "is_nonzero", "is_same_size", "is_signed", "is_tensor", "numel",
]  # fmt: skip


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


def get_device(input: Tensor) -> int:
    """The index of the tensor's GPU, or -1."""
    return Tensor.get_device(input)


def is_signed(input: Tensor) -> bool:
    """Whether the dtype has negative numbers."""
    return input.dtype.is_signed


def is_nonzero(input: Tensor) -> bool:
    """Whether the one element is not zero."""
    return bool(input)


def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Whether the shapes are equal."""
    return input.shape == other.shape


def is_conj(input: Tensor) -> bool:
    """Whether conjugation has been put off. It never is: `conj` computes its values at once."""
    return False


def is_neg(input: Tensor) -> bool:
    """Whether negation has been put off. It never is."""
    return False


for _method in (is_signed, is_nonzero, is_same_size, is_conj, is_neg):
    install(_method.__name__, _method)
