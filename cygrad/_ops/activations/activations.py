"""Checks and shapes for the activations."""

from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor


def slopes_for(tensor: Tensor, weight: Tensor) -> Tensor:
    """The weight of `prelu`, shaped to broadcast along the channels."""
    if weight.dtype is not tensor.dtype:
        raise RuntimeError(
            f"prelu needs one dtype, but the input has {tensor.dtype} and the weight {weight.dtype}"
        )
    if weight.ndim > 1:
        raise RuntimeError(f"prelu needs a 0-d or 1-d weight, but it has {weight.ndim} dims")
    if weight.numel() == 1:
        return weight if tensor.ndim else weight.reshape(())
    channels = tensor.shape[1] if tensor.ndim > 1 else 1
    if weight.numel() != channels:
        raise RuntimeError(f"prelu got {weight.numel()} weights for {channels} channels")
    return weight.reshape(channels, *[1] * (tensor.ndim - 2))


def inverse_of_alpha(alpha: float) -> float:
    if alpha == 0:
        raise RuntimeError("ZeroDivisionError: celu divides by alpha, which is 0")
    return 1 / alpha


def halves(tensor: Tensor, dim: int) -> tuple[Tensor, ...]:
    if tensor.ndim == 0:
        raise RuntimeError("glu cannot halve a 0-d tensor")
    length = tensor.shape[normalize_dim(dim, tensor.ndim)]
    if length % 2:
        raise RuntimeError(f"glu halves dim {dim}, whose length must be even but is {length}")
    return tensor.split_with_sizes((length // 2, length // 2), dim)
