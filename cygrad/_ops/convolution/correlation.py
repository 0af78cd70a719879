"""Convolution and its two transposes, as products with columns.

Each is bilinear, and has the other two as its gradients.
"""

import math
from collections.abc import Callable

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.convolution.unfold_fold import Ints, positions
from cygrad._ops.precision import widened


def empty_output(
    input: Tensor, weight: Tensor, stride: Ints, padding: Ints, dilation: Ints
) -> Tensor:
    image, filters = input.shape, weight.shape
    size = positions(image[2:], filters[2:], stride, padding, dilation)
    return input.new_empty((image[0], filters[0], *size))


def _grouped(tensor: Tensor, groups: int, count: int) -> Tensor:
    """(samples, channels, ..., *positions) as a matrix for each sample and group."""
    shape = tensor.shape
    rows = math.prod(shape[1:-count]) // groups
    return tensor.reshape(shape[0], groups, rows, math.prod(shape[-count:]))


def _filters(weight: Tensor, groups: int) -> Tensor:
    return weight.reshape(groups, weight.shape[0] // groups, math.prod(weight.shape[1:]))


def _by_parts(
    operator: Callable[..., Tensor], left: Tensor, right: Tensor, *rest: object
) -> Tensor:
    """A complex product from four real ones, which a kernel computes with no columns."""
    a, b, c, d = left.real, left.imag, right.real, right.imag
    real = operator(a, c, *rest).sub_(operator(b, d, *rest))
    return ops.complex(real, operator(a, d, *rest).add_(operator(b, c, *rest)))


def with_bias(output: Tensor, bias: Tensor | None) -> Tensor:
    return output if bias is None else output + bias.view(-1, *[1] * (output.ndim - 2))


def bias_backward(grad: Tensor) -> Tensor:
    return grad.sum((0, *range(2, grad.ndim)))


def convolve(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
) -> Tensor:
    steps, count = (stride, padding, dilation), len(stride)
    if input.is_complex():
        return with_bias(_by_parts(ops._convolution, input, weight, None, *steps, groups), bias)
    columns = ops._columns(widened(input), weight.shape[2:], *steps)
    output = _filters(widened(weight), groups) @ _grouped(columns, groups, count)
    output = output.view(input.shape[0], weight.shape[0], *columns.shape[-count:])
    return with_bias(output, bias).to(input.dtype)


def to_input(
    output: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    size: Ints,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
) -> Tensor:
    steps = stride, padding, dilation
    if output.is_complex():
        image = _by_parts(ops._convolution_to_input, output, weight, None, size, *steps, groups)
        return with_bias(image, bias)
    columns = _filters(widened(weight), groups).mT @ _grouped(widened(output), groups, len(size))
    shape = output.shape[0], weight.shape[1] * groups, *weight.shape[2:], *output.shape[2:]
    image = ops._from_columns(columns.reshape(shape), size, *steps)
    return with_bias(image, bias).to(output.dtype)


def to_weight(
    output: Tensor,
    input: Tensor,
    kernel: Ints,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
) -> Tensor:
    steps, count = (stride, padding, dilation), len(kernel)
    if output.is_complex():
        return _by_parts(ops._convolution_to_weight, output, input, kernel, *steps, groups)
    columns = _grouped(ops._columns(widened(input), kernel, *steps), groups, count)
    total = (_grouped(widened(output), groups, count) @ columns.mT).sum(0)
    return total.reshape(output.shape[1], input.shape[1] // groups, *kernel).to(output.dtype)
