"""Operators that put noise into a tensor while a model trains."""

from collections.abc import Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.generators import Generator, drawn, rand
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops import pieces
from cygrad._ops.sampling import streams

__all__ = [
    "alpha_dropout", "alpha_dropout_", "dropout", "dropout_", "feature_alpha_dropout",
    "feature_alpha_dropout_", "feature_dropout", "feature_dropout_", "rrelu", "rrelu_",
]  # fmt: skip

_BOOL, _FLOAT32 = ops.dtypes["bool"], ops.dtypes["float32"]
_SELU_FLOOR = -1.7580993408473766  # The limit of `selu` far below zero.


def _kept(input: Tensor, p: float, train: bool, channels: bool) -> Tensor | None:
    """Where values survive, or None if nothing is to be dropped."""
    if not isinstance(input, Tensor):
        raise TypeError(f"dropout takes a tensor, not {type(input).__name__}")
    if not 0 <= p <= 1:
        raise RuntimeError(f"a dropout probability must be between 0 and 1, but got {p}")
    if not train or p == 0 or input.numel() == 0:
        return None
    if not (input.is_floating_point() or input.is_complex()):
        raise RuntimeError(f"dropout scales its input, which cannot be done in {input.dtype}")
    shape: tuple[int, ...] = input.shape
    if channels:
        if input.ndim < 2:
            raise RuntimeError(f"dropping channels needs at least 2 dims, but got {input.ndim}")
        shape = (*shape[:2], *[1] * (input.ndim - 2))
    if p == 1:
        return ops.zeros(shape, dtype=_BOOL, device=input.device)
    if input.is_cpu:

        def draw(shape: Sequence[int]) -> Tensor:
            return drawn("bernoulli", shape, _BOOL, None, (1 - p,))

        return draw(shape) if channels else streams.laid_out_as(input, draw)
    device = input.device
    return pieces.computed(
        shape, _BOOL, device, lambda part: rand(part, dtype=_FLOAT32, device=device) >= p
    )


def _drop(input: Tensor, p: float, train: bool, channels: bool, in_place: bool) -> Tensor:
    kept = _kept(input, p, train, channels)
    if kept is None:
        return input
    scale = ops._masked_scale_ if in_place else ops._masked_scale
    return scale(input, kept, 1 / (1 - p) if p < 1 else 0.0)


def _drop_to_floor(input: Tensor, p: float, train: bool, channels: bool, in_place: bool) -> Tensor:
    kept = _kept(input, p, train, channels)
    if kept is None:
        return input
    # The scale and shift that bring the variance back to 1 and the mean to 0.
    scale = ((1 - p) * (1 + p * _SELU_FLOOR**2)) ** -0.5 if p < 1 else 0.0
    shift = kept.to(input.dtype).sub_(1 - p).mul_(-scale * _SELU_FLOOR)
    return (ops._masked_scale_ if in_place else ops._masked_scale)(input, kept, scale).add_(shift)


def dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """If `train`, zero each value with probability `p`, and scale the rest to keep the mean."""
    return _drop(input, p, train, channels=False, in_place=False)


def dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """`dropout`, in place."""
    return _drop(input, p, train, channels=False, in_place=True)


def feature_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """`dropout` of whole channels, with one draw for each position of the first two dims."""
    return _drop(input, p, train, channels=True, in_place=False)


def feature_dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """`feature_dropout`, in place."""
    return _drop(input, p, train, channels=True, in_place=True)


def alpha_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """The dropout that suits `selu`: it keeps a mean of 0 and a variance of 1."""
    return _drop_to_floor(input, p, train, channels=False, in_place=False)


def alpha_dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """`alpha_dropout`, in place."""
    return _drop_to_floor(input, p, train, channels=False, in_place=True)


def feature_alpha_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """`alpha_dropout` of whole channels."""
    return _drop_to_floor(input, p, train, channels=True, in_place=False)


def feature_alpha_dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """`feature_alpha_dropout`, in place."""
    return _drop_to_floor(input, p, train, channels=True, in_place=True)


def _slopes(
    input: Tensor, lower: float, upper: float, training: bool, generator: Generator | None
) -> Tensor:
    if not lower <= upper:
        raise RuntimeError(f"rrelu needs lower <= upper, but got {lower} and {upper}")
    if not input.is_floating_point():
        raise NotImplementedError(f"rrelu is not implemented for {input.dtype}")
    if not training:
        return input.new_full((), (lower + upper) / 2)
    draws = rand(input.shape, dtype=input.dtype, device=input.device, generator=generator)
    return draws.mul_(upper - lower).add_(lower)


def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: Generator | None = None,
) -> Tensor:
    """`leaky_relu` with slopes drawn evenly between the bounds if `training`, else their mean."""
    return ops._prelu(input, _slopes(input, lower, upper, training, generator))


def rrelu_(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: Generator | None = None,
) -> Tensor:
    """`rrelu`, in place."""
    return ops._prelu_(input, _slopes(input, lower, upper, training, generator))
