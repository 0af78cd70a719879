"""Gamma draws whose gradient holds the draw's quantile fixed as the shape changes."""

from typing import Any

import cygrad
from cygrad import Tensor
from cygrad._core.registry import ops
from cygrad._core.tensor.generators import gamma_draws
from cygrad._ops.sampling.samplers import _on_host, exponentials
from cygrad.autograd import Function


class _Slope(Function):
    """How fast a draw, or with `logs` its logarithm, moves with the shape."""

    generate_vmap_rule = True

    @staticmethod
    def forward(concentration: Tensor, drawn: Tensor, logs: bool) -> Tensor:
        if logs:
            return ops._gamma_log_slope(concentration, drawn)
        return ops._gamma_log_slope(concentration, drawn.log()) * drawn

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
    def forward(concentration: Tensor, drawn: Tensor, logs: bool) -> Tensor:
        return drawn.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        *tensors, ctx.logs = inputs
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return grad * _Slope.apply(*ctx.saved_tensors, ctx.logs), None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *unused: Any) -> Any:
        return tangent * _Slope.apply(*ctx.saved_tensors, ctx.logs)


def _draws(shapes: Tensor, generator: cygrad.Generator | None, logs: bool) -> Tensor:
    if not shapes.is_floating_point():
        raise NotImplementedError(f"gamma draws are not implemented for {shapes.dtype}")
    fixed = shapes.detach()
    drawn = gamma_draws(fixed, generator, logs)
    if drawn is None:
        drawn = _on_host("gamma", generator, fixed, fixed + 1 if logs else fixed)
        if logs:
            drawn = (drawn.log() - exponentials(fixed.shape, fixed, generator) / fixed).to(fixed)
    if not logs:
        drawn.clamp_min_(cygrad.finfo(shapes.dtype).tiny)
    return _Draw.apply(shapes, drawn, logs)


def _standard_gamma(input: Tensor, generator: cygrad.Generator | None = None) -> Tensor:
    """Draws of rate 1 with the shapes in `input`. They are made on the host, and are never 0."""
    return _draws(input, generator, logs=False)


def log_gamma_draws(concentration: Tensor) -> Tensor:
    """The logarithms of draws, which stay apart where small shapes round the draws to 0."""
    return _draws(concentration, None, logs=True)
