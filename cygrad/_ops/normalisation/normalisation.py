"""Layer, RMS, batch, group and instance normalisation.

All share one kernel, which sees its input as `layout`: (samples, groups, channels in a group,
positions). Weight and bias have a value for each channel of each group. Statistics are taken over
the last two dims, and with `pooled` over the samples too.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops import fused
from cygrad._ops.layer_arguments import check_floating, check_same_dtype
from cygrad._ops.precision import is_half, unit_near, unit_of, widened
from cygrad._ops.ranges import is_bounded, is_moderate

Layout = tuple[int, ...]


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
    """A device cannot look whether the squares fitted, so it takes a dtype in which they do."""
    if is_half(input):
        return ops.dtypes["float32"]
    return input.dtype if input.is_cpu else ops.dtypes["float64"]


def _has_fitted(input: Tensor, var: Tensor, eps: float) -> bool:
    if var.dtype is not input.dtype or not input.numel():
        return True
    return is_bounded(var) if eps > 2.0**-60 else is_moderate(var)


def _frame(
    input: Tensor,
    layout: Layout,
    eps: float,
    pooled: bool,
    centred: bool,
    moments: tuple[Tensor, Tensor] | None = None,
) -> _Frame:
    values = widened(input).reshape(layout)
    mean, var = moments or _moments(values, pooled, centred, _dtype_of_moments(input))
    if _has_fitted(input, var, eps):
        return _Frame(values, mean, var)
    high, low = (each(values.detach(), _dims(pooled), True) for each in (ops.amax, ops.amin))
    origin = high / 2 + low / 2 if centred else 0.0
    unit = unit_near(ops.maximum(high - origin, origin - low).clamp_min(math.sqrt(abs(eps))))
    values = (values - origin) / unit
    return _Frame(values, *_moments(values, pooled, centred, values.dtype), origin, unit)


def _by_channel(tensor: Tensor, layout: Layout) -> Tensor:
    return widened(tensor).reshape(layout[1], layout[2], 1)


def normalise(
    inputs: Sequence[Tensor], layout: Layout, eps: float, pooled: bool, centred: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """`inputs` holds the input, then perhaps a weight, then perhaps a bias."""
    if fused.takes(*inputs):
        results = fused.normalise(inputs, layout, eps, pooled, centred)
        if _has_fitted(inputs[0], results[2], eps):
            return results
    frame = _frame(inputs[0], layout, eps, pooled, centred)
    parameters = [_by_channel(each, layout) for each in inputs[1:]]
    output = frame.standardised(frame.scale(eps), *parameters)
    output = output.reshape(inputs[0].shape).to(inputs[0].dtype)
    if frame.unit is None:
        return output, frame.mean, frame.var
    return output, frame.mean * frame.unit + frame.origin, frame.var * frame.unit * frame.unit


def normalise_backward(
    grad: Tensor,
    inputs: Sequence[Tensor],
    moments: tuple[Tensor, Tensor],
    layout: Layout,
    eps: float,
    pooled: bool,
    centred: bool,
) -> list[Tensor]:
    if fused.takes(grad, *inputs, *moments) and _has_fitted(inputs[0], moments[1], eps):
        return fused.normalise_backward(grad, inputs, *moments, layout, eps, pooled, centred)
    # The saved moments are constants, which is right only if this is not differentiated.
    frame = _frame(inputs[0], layout, eps, pooled, centred, moments if fused.is_plain() else None)
    grad, dims, scale = widened(grad).reshape(layout), _dims(pooled), frame.scale(eps)
    standard = frame.standardised(scale)
    weighted = grad * _by_channel(inputs[1], layout) if len(inputs) > 1 else grad
    offset = weighted.mean(dims, True) if centred else 0.0
    residual = weighted - standard * (weighted * standard).mean(dims, True)
    grads = [(residual - offset) * (scale if frame.unit is None else scale / frame.unit)]
    if len(inputs) > 1:
        grads.append((grad * standard).sum((0, 3)))
    if len(inputs) > 2:
        grads.append(grad.sum((0, 3)))
    return [each.reshape(input.shape) for each, input in zip(grads, inputs, strict=True)]


def _check_parameters(
    name: str, input: Tensor, shape: tuple[int, ...], *parameters: Tensor | None
) -> None:
    for each in parameters:
        if each is None:
            continue
        if each.shape != shape:
            raise RuntimeError(
                f"{name} expected parameters and statistics of shape {list(shape)} for an input of "
                f"shape {list(input.shape)}, but got one of shape {list(each.shape)}"
            )
        if each.dtype is not input.dtype:
            check_same_dtype(name, widened(input.new_empty(())), each)


def _inputs(input: Tensor, weight: Tensor | None, bias: Tensor | None) -> tuple[Tensor, ...]:
    if bias is None:
        return (input,) if weight is None else (input, weight)
    return input, ops.ones_like(bias) if weight is None else weight, bias


def _rows(name: str, input: Tensor, normalized_shape: tuple[int, ...]) -> Layout:
    shape, count = input.shape, len(normalized_shape)
    if not count or shape[-count:] != normalized_shape:
        raise RuntimeError(
            f"{name}: normalized_shape {list(normalized_shape)} must be one or more last dims of "
            f"the input, whose shape is {list(shape)}"
        )
    return math.prod(shape[:-count]), 1, math.prod(normalized_shape), 1


def layer_norm(
    input: Tensor, shape: tuple[int, ...], weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    layout = _rows("layer_norm", input, shape)
    _check_parameters("layer_norm", input, shape, weight, bias)
    return ops._normalise(_inputs(input, weight, bias), layout, eps, False, True)[0]


def rms_norm(
    input: Tensor, shape: tuple[int, ...], weight: Tensor | None, eps: float | None
) -> Tensor:
    layout = _rows("rms_norm", input, shape)
    if eps is None:
        eps = 2.0**-52 if input.dtype.to_real().itemsize == 8 else 2.0**-23
    if weight is not None and weight.dtype is not input.dtype:
        weight = weight.to(input.dtype)
    _check_parameters("rms_norm", input, shape, weight)
    if input.is_complex():
        dims = tuple(range(-len(shape), 0))
        output = input * (input.square().mean(dims, True) + eps).rsqrt()
        return output if weight is None else output * weight
    return ops._normalise(_inputs(input, weight, None), layout, eps, False, False)[0]


def _channels(name: str, input: Tensor, *parameters: Tensor | None) -> Layout:
    """The layout in which each channel is a group."""
    shape = input.shape
    if len(shape) < 2:
        raise RuntimeError(f"{name} expected at least 2 dimensions, but got {len(shape)}")
    _check_parameters(name, input, (shape[1],), *parameters)
    return shape[0], shape[1], 1, math.prod(shape[2:])


def group_norm(
    input: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    samples, channels, _, positions = _channels("group_norm", input, weight, bias)
    if groups <= 0 or channels % groups:
        raise RuntimeError(
            f"Expected the number of channels to be divisible by num_groups, but got input of "
            f"shape {list(input.shape)} and num_groups={groups}"
        )
    layout = samples, groups, channels // groups, positions
    if samples * layout[2] * positions == 1:
        raise ValueError(f"Expected more than 1 value per group, got input size {input.shape}")
    return ops._normalise(_inputs(input, weight, bias), layout, eps, False, True)[0]


def _with_running_statistics(
    input: Tensor,
    mean: Tensor | None,
    var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> Tensor:
    if mean is None or var is None:
        raise RuntimeError("running_mean and running_var must be defined in evaluation mode")
    check_floating("batch_norm", input)
    shape = (input.shape[1], *[1] * (input.ndim - 2))
    output = ops._standardise(
        input,
        mean.clone().view(shape),  # Training may move it before the backward pass.
        (widened(var) + eps).rsqrt().view(shape),
        1.0 if weight is None else weight.view(shape),
        0.0 if bias is None else bias.view(shape),
    )
    return output.to(input.dtype)


def _track(running: Tensor | None, moment: Tensor, momentum: float, factor: float) -> None:
    if running is not None:
        moment = moment.view(-1) if moment.shape[0] == 1 else moment.mean(0).view(-1)
        running = running.detach()
        # Rounded after each of its two steps, float16 would lose more of a small move.
        moved = widened(running).mul_(1 - momentum).add_(moment.detach(), alpha=momentum * factor)
        if moved is not running:
            running.copy_(moved)


def channel_norm(
    input: Tensor,
    running: tuple[Tensor | None, Tensor | None],
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    pooled: bool,
) -> Tensor:
    """Batch normalisation if `pooled`, and otherwise that of each instance."""
    name = "batch_norm" if pooled else "instance_norm"
    if input.shape == (0,):
        return input.clone()
    layout = _channels(name, input, *running, weight, bias)
    if eps < 0 or (eps == 0 and training and pooled):
        raise ValueError(f"{name} eps must be positive, but got {eps}")
    if not training:
        return _with_running_statistics(input, *running, weight, bias, eps)
    count = layout[3] * layout[0] if pooled else layout[3]
    if count == 1:
        raise ValueError(
            f"Expected more than 1 value per channel when training, got input size {input.shape}"
        )
    if (running[0] is None) != (running[1] is None):
        raise ValueError("running_mean and running_var must both be given, or neither")
    output, mean, var = ops._normalise(_inputs(input, weight, bias), layout, eps, pooled, True)
    if input.numel():
        _track(running[0], mean, momentum, 1.0)
        _track(running[1], var, momentum, count / (count - 1))
    return output


def local_response_norm(input: Tensor, size: int, alpha: float, beta: float, k: float) -> Tensor:
    if input.ndim < 3:
        raise ValueError(
            f"Expected 3D or higher dimensionality input (got {input.ndim} dimensions)"
        )
    if not input.numel():
        return input
    padding = (*[0, 0] * (input.ndim - 2), size // 2, (size - 1) // 2)

    def response(values: Tensor, floor: Tensor | float) -> Tensor:
        squares = ops.constant_pad_nd(values.square(), padding).unfold(1, size, 1).mean(-1)
        return values / (squares * alpha + floor) ** beta

    if not input.is_floating_point() or is_bounded(input, 2.0**30):
        return response(input, k)
    wide = input.double()
    unit = (unit_of(wide, 1) * 2.0**-200).clamp_min(1)  # It is 1 for all that float32 holds.
    return (response(wide / unit, k / unit / unit) * unit ** (1 - 2 * beta)).to(input.dtype)
