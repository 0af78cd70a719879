"""Gamma draws whose gradient holds the draw's quantile fixed as the shape changes."""

from collections.abc import Sequence
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad._ops import pieces
from cygrad._ops.sampling.samplers import _on_host
from cygrad.autograd import Function


def _slope(shape: Sequence[int], concentration: Tensor, drawn: Tensor) -> Tensor:
    a, x = concentration.double(), drawn.double()
    step = 1e-3 * cygrad.minimum(a, a.sqrt())

    def difference(tail: Any) -> Tensor:
        near = tail(a + step, x) - tail(a - step, x)
        far = tail(a + 2 * step, x) - tail(a - 2 * step, x)
        return (8 * near - far) / (12 * step)

    # The smaller tail has its relative precision, where the larger one has rounded to 1.
    is_low = cygrad.igamma(a, x) < 0.5
    change = cygrad.where(is_low, -difference(cygrad.igamma), difference(cygrad.igammac))
    return change * (a.lgamma() + x - a * x.log()).exp() * x


class _Slope(Function):
    """How fast a draw moves with the shape: -(dP/da) / density, for the distribution function P."""

    generate_vmap_rule = True

    @staticmethod
    def forward(concentration: Tensor, drawn: Tensor) -> Tensor:
        return pieces.computed(drawn.shape, drawn.dtype, drawn.device, _slope, concentration, drawn)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        raise NotImplementedError("a gamma draw has no second derivative in its concentration")

    jvp = backward


class _Draw(Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(concentration: Tensor, drawn: Tensor) -> Tensor:
        return drawn.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(*inputs)
        ctx.save_for_forward(*inputs)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return grad * _Slope.apply(*ctx.saved_tensors), None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, unused: Any) -> Any:
        return tangent * _Slope.apply(*ctx.saved_tensors)


def _standard_gamma(input: Tensor, generator: cygrad.Generator | None = None) -> Tensor:
    """Draws of rate 1 with the shapes in `input`. They are made on the host, and are never 0."""
    if not input.is_floating_point():
        raise NotImplementedError(f"gamma draws are not implemented for {input.dtype}")
    drawn = _on_host("gamma", generator, input, input.detach())
    return _Draw.apply(input, drawn.clamp_min_(cygrad.finfo(input.dtype).tiny))


def log_gamma_draws(concentration: Tensor) -> Tensor:
    """The logarithms of draws, which stay apart where small shapes round the draws to 0."""
    waits = cygrad.empty_like(concentration).exponential_()
    return _standard_gamma(concentration + 1).log() - waits / concentration
