"""The activations whose functions take more than their operators do, such as `inplace`."""

import warnings
from collections.abc import Callable

from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.tensor import Tensor

__all__ = [
    "celu", "elu", "hardsigmoid", "hardswish", "hardtanh", "leaky_relu", "log_softmax", "mish",
    "relu", "relu6", "relu_", "selu", "silu", "softmax", "softmin", "softshrink", "threshold",
]  # fmt: skip

relu_: Callable[[Tensor], Tensor] = ops.relu_


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """`max(input, 0)`."""
    return relu_(input) if inplace else ops.relu(input)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """`relu`, capped at 6."""
    return (ops.hardtanh_ if inplace else ops.hardtanh)(input, 0.0, 6.0)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """`input` above zero, and `negative_slope * input` elsewhere."""
    return (ops.leaky_relu_ if inplace else ops.leaky_relu)(input, negative_slope)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """`input` above the threshold, and `value` elsewhere."""
    return (ops.threshold_ if inplace else ops.threshold)(input, threshold, value)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """`clamp`, with a gradient of zero on the bounds."""
    if min_val > max_val:
        raise ValueError(f"hardtanh needs min_val <= max_val, but got {min_val} and {max_val}")
    return (ops.hardtanh_ if inplace else ops.hardtanh)(input, min_val, max_val)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """A ramp from 0 at -3 to 1 at 3."""
    return (ops.hardsigmoid_ if inplace else ops.hardsigmoid)(input)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * hardsigmoid(input)`."""
    return (ops.hardswish_ if inplace else ops.hardswish)(input)


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Moves values towards zero by `lambd`, and no further than zero."""
    if not lambd >= 0:
        raise RuntimeError(f"softshrink needs lambd >= 0, but got {lambd}")
    return ops.softshrink(input, lambd)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` above zero, and `alpha * expm1(input)` elsewhere."""
    return (ops.elu_ if inplace else ops.elu)(input, alpha)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """The `elu` that keeps a mean of 0 and a variance of 1."""
    return (ops.selu_ if inplace else ops.selu)(input)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` above zero, and `alpha * expm1(input / alpha)` elsewhere."""
    return (ops.celu_ if inplace else ops.celu)(input, alpha)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * sigmoid(input)`."""
    return (ops.silu_ if inplace else ops.silu)(input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * tanh(softplus(input))`."""
    return (ops.mish_ if inplace else ops.mish)(input)


def _guess_dim(name: str, input: Tensor, stacklevel: int) -> int:
    dim = 0 if input.ndim in (0, 1, 3) else 1
    warnings.warn(f"{name} was given no dim and takes {dim}; pass dim=", stacklevel=stacklevel)
    return dim


def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Tensor:
    """`exp(input)`, scaled to sum to 1 along `dim`."""
    dim = _guess_dim("softmax", input, _stacklevel) if dim is None else dim
    return ops._softmax(input if dtype is None else input.to(dtype), dim)


def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Tensor:
    """The logarithm of `softmax`, without overflow."""
    dim = _guess_dim("log_softmax", input, _stacklevel) if dim is None else dim
    return ops._wide_log_softmax(input if dtype is None else input.to(dtype), dim)


def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Tensor:
    """`softmax(-input)`."""
    dim = _guess_dim("softmin", input, _stacklevel) if dim is None else dim
    return ops._softmax(-(input if dtype is None else input.to(dtype)), dim)
