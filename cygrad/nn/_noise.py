"""The functions of `nn.functional` that draw random numbers."""

import warnings

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops import pieces
from cygrad._ops.precision import widened
from cygrad._ops.sampling import dropout as _dropout
from cygrad._ops.sampling.dropout import rrelu_
from cygrad._ops.sampling.samplers import exponentials

__all__ = [
    "alpha_dropout", "dropout", "dropout1d", "dropout2d", "dropout3d", "feature_alpha_dropout",
    "gumbel_softmax", "rrelu", "rrelu_",
]  # fmt: skip


def _checked(p: float) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"a dropout probability must be between 0 and 1, but got {p}")
    return p


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """If `training`, zero each value with probability `p`, and scale the rest to keep the mean."""
    return (_dropout.dropout_ if inplace else _dropout.dropout)(input, _checked(p), training)


def _drop_channels(input: Tensor, p: float, training: bool, inplace: bool, batched: bool) -> Tensor:
    batch = input if batched else input.unsqueeze(0)
    if inplace:
        _dropout.feature_dropout_(batch, _checked(p), training)
        return input
    dropped = _dropout.feature_dropout(batch, _checked(p), training)
    return dropped if batched else dropped.squeeze(0)


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of (N, C, L) or (C, L)."""
    if input.ndim not in (2, 3):
        raise RuntimeError(f"dropout1d takes 2 or 3 dims, but got {input.ndim}")
    return _drop_channels(input, p, training, inplace, input.ndim == 3)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of (N, C, H, W)."""
    if input.ndim != 4:
        warnings.warn(
            f"dropout2d is for 4 dims but got {input.ndim}; it takes dim 1 as the channels",
            stacklevel=2,
        )
    return _drop_channels(input, p, training, inplace, True)


def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of (N, C, D, H, W) or (C, D, H, W)."""
    if input.ndim not in (4, 5):
        warnings.warn(
            f"dropout3d is for 4 or 5 dims but got {input.ndim}; it takes dim 0 as the channels",
            stacklevel=2,
        )
    return _drop_channels(input, p, training, inplace, input.ndim == 5)


def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """The dropout that suits `selu`: it keeps a mean of 0 and a variance of 1."""
    drop = _dropout.alpha_dropout_ if inplace else _dropout.alpha_dropout
    return drop(input, _checked(p), training)


def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """`alpha_dropout` of whole channels."""
    drop = _dropout.feature_alpha_dropout_ if inplace else _dropout.feature_alpha_dropout
    return drop(input, _checked(p), training)


def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    """`leaky_relu` with slopes drawn evenly between the bounds if `training`, else their mean."""
    return (rrelu_ if inplace else _dropout.rrelu)(input, lower, upper, training)


def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """A differentiable draw from the categories along `dim`, which is sharper for a low `tau`.

    With `hard` the values are one-hot, and the gradient is still that of the soft draw.
    """
    if eps != 1e-10:
        warnings.warn("eps has no effect on gumbel_softmax, as in PyTorch", stacklevel=2)
    if not logits.is_floating_point():
        raise NotImplementedError(f"gumbel_softmax is not implemented for {logits.dtype}")
    wide = widened(logits)
    noise = pieces.computed(
        wide.shape, wide.dtype, wide.device, lambda shape: exponentials(shape, logits, None).log_()
    )
    wide = wide - noise
    del noise
    soft = ops.softmax(wide / tau, dim).to(logits.dtype)
    del wide
    if not hard:
        return soft
    chosen = ops.zeros_like(soft).scatter_(dim, soft.argmax(dim, keepdim=True), 1.0)
    return chosen + (soft - soft.detach())
