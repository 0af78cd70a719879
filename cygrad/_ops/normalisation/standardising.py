"""The one computation behind the normalisation layers: room for its results, and its decomposition.

It sees its input as `layout`: (samples, groups, channels in a group, positions). Weight and bias
have a value for each channel of each group, and a bias needs a weight. Statistics are taken over
the last two dims, and with `pooled` over the samples too.
"""

import math
from typing import NamedTuple

from cygrad._core.dispatch.modes import is_plain
from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.precision import has_short_range, is_half, unit_near, widened

Layout = tuple[int, ...]
Gradients = tuple[Tensor | None, Tensor | None, Tensor | None]


def empty_results(input: Tensor, layout: Layout, pooled: bool) -> tuple[Tensor, Tensor, Tensor]:
    shape, dtype = (1 if pooled else layout[0], layout[1], 1, 1), _dtype_of_moments(input)
    mean = input.new_empty(shape, dtype=dtype)
    return input.new_empty(input.shape), mean, mean.new_empty(shape)


def empty_gradients(
    input: Tensor, weight: Tensor, wants_input: bool, wants_weight: bool, wants_bias: bool
) -> Gradients:
    dtype = _dtype_of_moments(input) if input.is_cpu else None
    return (
        input.new_empty(input.shape) if wants_input else None,
        weight.new_empty(weight.shape, dtype=dtype) if wants_weight else None,
        weight.new_empty(weight.shape, dtype=dtype) if wants_bias else None,
    )


class _Frame(NamedTuple):
    """The input as `layout` sees it, which is `origin + unit * values`, and the values' moments."""

    values: Tensor
    mean: Tensor
    var: Tensor
    origin: Tensor | float = 0.0
    unit: Tensor | None = None

    def scale(self, eps: float) -> Tensor:
        floor = eps if self.unit is None else eps / self.unit / self.unit
        return (self.var + floor).rsqrt().to(self.values.dtype)

    def standardised(
        self, scale: Tensor, weight: Tensor | float = 1.0, bias: Tensor | float = 0.0
    ) -> Tensor:
        return ops._standardise(self.values, self.mean.to(self.values.dtype), scale, weight, bias)


def _dims(pooled: bool) -> tuple[int, ...]:
    return (0, 2, 3) if pooled else (2, 3)


def _moments(values: Tensor, pooled: bool, centred: bool, dtype: DType) -> tuple[Tensor, Tensor]:
    if centred:
        mean = values.mean(_dims(pooled), True, dtype=dtype)
    else:
        mean = values.new_zeros((1 if pooled else len(values), values.shape[1], 1, 1), dtype=dtype)
    return mean, ops._squared_error(values, mean).mean(_dims(pooled), True)


def _dtype_of_moments(input: Tensor) -> DType:
    """On a device, a dtype in which the squares fit is cheaper than a change of units."""
    if has_short_range(input) or (is_half(input) and input.is_cpu):
        return ops.dtypes["float32"]
    return input.dtype if input.is_cpu else ops.dtypes["float64"]


def _frame(
    input: Tensor,
    layout: Layout,
    eps: float,
    pooled: bool,
    centred: bool,
    moments: tuple[Tensor, Tensor] | None = None,
) -> _Frame:
    values = widened(input).reshape(layout)
    dtype = _dtype_of_moments(input)
    if dtype is not values.dtype or has_short_range(input) or not input.numel():
        return _Frame(values, *(moments or _moments(values, pooled, centred, dtype)))
    high, low = (each(values.detach(), _dims(pooled), True) for each in (ops.amax, ops.amin))
    origin = ops.maximum(low, high.clamp_max(0)) if centred else 0.0
    unit = unit_near(ops.maximum(high - origin, origin - low).clamp_min(math.sqrt(abs(eps))))
    values = (values - origin if centred else values) / unit
    return _Frame(values, *_moments(values, pooled, centred, values.dtype), origin, unit)


def _by_channel(tensor: Tensor, layout: Layout) -> Tensor:
    return widened(tensor).reshape(layout[1], layout[2], 1)


def normalise(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    layout: Layout,
    eps: float,
    pooled: bool,
    centred: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    frame = _frame(input, layout, eps, pooled, centred)
    gain = 1.0 if weight is None else _by_channel(weight, layout)
    shift = 0.0 if bias is None else _by_channel(bias, layout)
    output = frame.standardised(frame.scale(eps), gain, shift).reshape(input.shape).to(input.dtype)
    if frame.unit is None:
        return output, frame.mean, frame.var
    return output, frame.mean * frame.unit + frame.origin, frame.var * frame.unit * frame.unit


def normalise_backward(
    grad: Tensor,
    input: Tensor,
    weight: Tensor | None,
    mean: Tensor | None,
    var: Tensor | None,
    layout: Layout,
    eps: float,
    pooled: bool,
    centred: bool,
    wants_input: bool,
    wants_weight: bool,
    wants_bias: bool,
) -> Gradients:
    grad, dims = widened(grad).reshape(layout), _dims(pooled)
    for_input = for_weight = for_bias = None
    if wants_input or wants_weight:
        # The saved moments are constants, which is right only if this is not differentiated.
        moments = None if mean is None or var is None or not is_plain() else (mean, var)
        frame = _frame(input, layout, eps, pooled, centred, moments)
        scale = frame.scale(eps)
        standard = frame.standardised(scale)
    if wants_input:
        weighted = grad if weight is None else grad * _by_channel(weight, layout)
        residual = weighted - standard * (weighted * standard).mean(dims, True)
        if centred:
            residual = residual - weighted.mean(dims, True)
        for_input = residual * (scale if frame.unit is None else scale / frame.unit)
        for_input = for_input.reshape(input.shape).to(input.dtype)
    if weight is not None and wants_weight:
        for_weight = (grad * standard).sum((0, 3)).reshape(weight.shape)
    if weight is not None and wants_bias:
        for_bias = grad.sum((0, 3)).reshape(weight.shape)
    return for_input, for_weight, for_bias
