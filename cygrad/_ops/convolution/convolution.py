"""Convolutions and transposed ones as users call them: their checks, padding and sizes."""

import functools
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.convolution.correlation import with_bias
from cygrad._ops.convolution.unfold_fold import Ints
from cygrad._ops.layer_arguments import check_channels_first, check_same_dtype, per_dim
from cygrad._ops.precision import widened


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
        output = ops._convolution_to_input(
            batch, weight, bias, size, stride, padding, dilation, groups
        )
    else:  # This size has room for more windows than there are inputs.
        whole = [size[i] + 2 * padding[i] - extra[i] for i in range(count)]
        output = ops._convolution_to_input(
            widened(batch), widened(weight), None, whole, stride, (0,) * count, dilation, groups
        )
        output = ops.constant_pad_nd(output, [n for each in extra[::-1] for n in (0, each)])
        output = ops.constant_pad_nd(output, [-each for each in padding[::-1] for _ in range(2)])
        output = with_bias(output, bias).to(input.dtype)
    return output if input.ndim == count + 2 else output.squeeze(0)
