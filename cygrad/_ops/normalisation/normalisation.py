"""Layer, RMS, batch, group and instance normalisation: their checks, layouts and statistics."""

import math

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.layer_arguments import check_floating, check_same_dtype
from cygrad._ops.many_tensors import track_moments
from cygrad._ops.normalisation.standardising import Layout
from cygrad._ops.precision import widened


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


def _gain(weight: Tensor | None, bias: Tensor | None) -> Tensor | None:
    """A weight whose dtype will also do for the gradient of the bias."""
    if bias is None:
        return weight
    if weight is None:
        return ops.ones_like(bias)
    return weight if weight.dtype is bias.dtype else widened(weight)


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
    return ops._normalise(input, _gain(weight, bias), bias, layout, eps, False, True)[0]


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
    return ops._normalise(input, weight, None, layout, eps, False, False)[0]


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
    return ops._normalise(input, _gain(weight, bias), bias, layout, eps, False, True)[0]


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


def _track(running: Tensor, moment: Tensor, momentum: float, factor: float) -> None:
    moment = moment.view(-1) if moment.shape[0] == 1 else moment.mean(0).view(-1)
    running = running.detach()
    # Rounded after each of its two steps, float16 would lose more of a small move.
    moved = widened(running).mul_(1 - momentum).add_(moment.detach(), alpha=momentum * factor)
    if moved is not running:
        running.copy_(moved)


def move_towards(running: Tensor, moment: Tensor, share: Tensor) -> None:
    """As a momentum moves a running statistic, but by a share that a tensor holds."""
    running = running.detach()
    running.copy_(ops.addcmul(widened(running) * (1 - share), moment, share))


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
    output, mean, var = ops._normalise(input, _gain(weight, bias), bias, layout, eps, pooled, True)
    if input.numel() and running[0] is not None and running[1] is not None:
        factor = count / (count - 1)
        if not track_moments(running[0], running[1], mean, var, momentum, factor):
            _track(running[0], mean, momentum, 1.0)
            _track(running[1], var, momentum, factor)
    return output
