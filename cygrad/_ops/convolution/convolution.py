"""Convolution and its two transposes. Each is bilinear, and has the other two as its gradients."""

import functools
import math
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops import fused
from cygrad._ops.convolution import unfold_fold
from cygrad._ops.layer_arguments import check_channels_first, check_same_dtype, per_dim

Ints = tuple[int, ...]


def _grouped(tensor: Tensor, groups: int, count: int) -> Tensor:
    """(samples, channels, ..., *positions) as a matrix for each sample and group."""
    shape = tensor.shape
    rows = math.prod(shape[1:-count]) // groups
    return tensor.reshape(shape[0], groups, rows, math.prod(shape[-count:]))


def _filters(weight: Tensor, groups: int) -> Tensor:
    return weight.reshape(groups, weight.shape[0] // groups, math.prod(weight.shape[1:]))


def _with_bias(output: Tensor, bias: Tensor | None) -> Tensor:
    return output if bias is None else output + bias.view(-1, *[1] * (output.ndim - 2))


def convolve(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
) -> Tensor:
    if fused.takes(input, weight, bias):
        size = unfold_fold.positions(input.shape[2:], weight.shape[2:], stride, padding, dilation)
        return fused.convolve(input, weight, bias, size, (stride, padding, dilation), groups)
    count = len(stride)
    columns = ops._columns(input, weight.shape[2:], stride, padding, dilation)
    output = _filters(weight, groups) @ _grouped(columns, groups, count)
    return _with_bias(output.view(input.shape[0], weight.shape[0], *columns.shape[-count:]), bias)


def to_input(
    output: Tensor,
    weight: Tensor,
    size: Ints,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
) -> Tensor:
    if fused.takes(output, weight):
        return fused.convolve_to_input(output, weight, size, (stride, padding, dilation), groups)
    columns = _filters(weight, groups).mT @ _grouped(output, groups, len(size))
    shape = output.shape[0], weight.shape[1] * groups, *weight.shape[2:], *output.shape[2:]
    return ops._from_columns(columns.reshape(shape), size, stride, padding, dilation)


def to_weight(
    output: Tensor,
    input: Tensor,
    kernel: Ints,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
) -> Tensor:
    if fused.takes(output, input):
        return fused.convolve_to_weight(output, input, kernel, (stride, padding, dilation), groups)
    count = len(kernel)
    columns = _grouped(ops._columns(input, kernel, stride, padding, dilation), groups, count)
    total = (_grouped(output, groups, count) @ columns.mT).sum(0)
    return total.reshape(output.shape[1], input.shape[1] // groups, *kernel)


def bias_backward(grad: Tensor) -> Tensor:
    return grad.sum((0, *range(2, grad.ndim)))


@functools.lru_cache(256)
def _check_shapes(
    count: int, image: Ints, weight: Ints, bias: Ints | None, groups: int, transposed: bool
) -> None:
    name = f"conv_transpose{count}d" if transposed else f"conv{count}d"
    check_channels_first(name, image, count)
    if groups <= 0:
        raise RuntimeError("non-positive groups is not supported")
    if len(weight) != count + 2 or weight[0] < groups or weight[0] % groups:
        raise RuntimeError(
            f"{name} expected a weight of {count + 2} dims whose first is a positive multiple of "
            f"groups={groups}, but got one of size {list(weight)}"
        )
    inputs, outputs = (weight[0], weight[1] * groups)[:: 1 if transposed else -1]
    if image[-count - 1] != inputs:
        raise RuntimeError(
            f"Given groups={groups}, weight of size {list(weight)}, expected input{list(image)} "
            f"to have {inputs} channels, but got {image[-count - 1]} channels instead"
        )
    if bias is not None and bias != (outputs,):
        raise RuntimeError(
            f"{name} expected a bias of size [{outputs}], but got one of size {list(bias)}"
        )


def _batch(
    count: int, input: Tensor, weight: Tensor, bias: Tensor | None, groups: int, transposed: bool
) -> Tensor:
    """The input, checked and with a dim for samples."""
    shapes = input.shape, weight.shape, None if bias is None else bias.shape
    _check_shapes(count, *shapes, groups, transposed)
    check_same_dtype("convolution", input, weight, bias)
    return input if input.ndim == count + 2 else input.unsqueeze(0)


def _named_padding(
    input: Tensor, kernel: Ints, name: str, stride: Ints, dilation: Ints
) -> tuple[Tensor, Ints]:
    if name == "valid":
        return input, (0,) * len(kernel)
    if name != "same":
        raise RuntimeError(f"Invalid padding string: {name!r}; it must be 'valid' or 'same'")
    if max(stride) > 1:
        raise RuntimeError("padding='same' is not supported for strided convolutions")
    totals = [gap * (width - 1) for width, gap in zip(kernel, dilation, strict=True)]
    if any(total % 2 for total in totals):
        input = ops.constant_pad_nd(input, [n for total in totals[::-1] for n in (0, total % 2)])
    return input, tuple(total // 2 for total in totals)


def conv(
    count: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Any,
    dilation: Ints,
    groups: int,
) -> Tensor:
    batch = _batch(count, input, weight, bias, groups, False)
    stride, dilation = per_dim(stride, count, "stride", 1), per_dim(dilation, count, "dilation", 1)
    if isinstance(padding, str):
        batch, padding = _named_padding(batch, weight.shape[2:], padding, stride, dilation)
    padding = per_dim(padding, count, "padding", 0)
    output = ops._convolution(batch, weight, bias, stride, padding, dilation, groups)
    return output if input.ndim == count + 2 else output.squeeze(0)


def conv_transpose(
    count: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    extra: Ints,
    groups: int,
    dilation: Ints,
) -> Tensor:
    batch = _batch(count, input, weight, bias, groups, True)
    stride, dilation = per_dim(stride, count, "stride", 1), per_dim(dilation, count, "dilation", 1)
    padding, extra = (
        per_dim(padding, count, "padding", 0),
        per_dim(extra, count, "output_padding", 0),
    )
    if any(extra[i] >= max(stride[i], dilation[i]) for i in range(count)):
        raise RuntimeError("output padding must be smaller than either stride or dilation")
    lengths, kernel = batch.shape[2:], weight.shape[2:]
    size = [
        (lengths[i] - 1) * stride[i] - 2 * padding[i] + dilation[i] * (kernel[i] - 1) + extra[i] + 1
        for i in range(count)
    ]
    if min(*size, *lengths) < 1:
        raise RuntimeError(f"An input of size {list(lengths)} gives an output of {size}")
    if all(extra[i] < stride[i] for i in range(count)):
        output = ops._convolution_to_input(batch, weight, size, stride, padding, dilation, groups)
    else:  # This size has room for more windows than there are inputs.
        whole = [size[i] + 2 * padding[i] - extra[i] for i in range(count)]
        output = ops._convolution_to_input(
            batch, weight, whole, stride, (0,) * count, dilation, groups
        )
        output = ops.constant_pad_nd(output, [n for each in extra[::-1] for n in (0, each)])
        output = ops.constant_pad_nd(output, [-each for each in padding[::-1] for _ in range(2)])
    output = _with_bias(output, bias)
    return output if input.ndim == count + 2 else output.squeeze(0)
