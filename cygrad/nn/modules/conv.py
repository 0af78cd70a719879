"""Convolutions and their transposes."""

import math
from typing import Any

from cygrad import Tensor
from cygrad.nn import functional as F
from cygrad.nn.modules._shared import Ints, new_parameter, per_dim, reset_affine, unusual
from cygrad.nn.modules.module import Module, _Derived

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _ConvNd(Module):
    transposed = False
    _dims: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if groups <= 0 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"in_channels ({in_channels}) and out_channels ({out_channels}) must be divisible "
                f"by groups ({groups}), which must be positive"
            )
        if padding_mode not in _PADDING_MODES:
            raise ValueError(f"padding_mode must be one of {_PADDING_MODES}, not {padding_mode!r}")
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = per_dim(self._dims, kernel_size)
        self.stride = per_dim(self._dims, stride)
        self.dilation = per_dim(self._dims, dilation)
        self.padding = padding if isinstance(padding, str) else per_dim(self._dims, padding)
        self.output_padding = (0,) * self._dims
        self.padding_mode = padding_mode
        if isinstance(padding, str) and padding not in ("same", "valid"):
            raise ValueError(f"Invalid padding string {padding!r}, should be 'same' or 'valid'")
        if padding == "same" and set(self.stride) != {1}:
            raise ValueError("padding='same' is not supported for strided convolutions")
        self.weight = new_parameter(self._weight_shape(), device, dtype)
        self.register_parameter("bias", new_parameter(out_channels, device, dtype, bias))
        self.reset_parameters()

    def _weight_shape(self) -> tuple[int, ...]:
        if self.transposed:
            return self.in_channels, self.out_channels // self.groups, *self.kernel_size
        return self.out_channels, self.in_channels // self.groups, *self.kernel_size

    def reset_parameters(self) -> None:
        """Draw new weights and biases, evenly within `fan_in ** -0.5` of zero."""
        reset_affine(self.weight, self.bias, math.prod(self.weight.shape[1:]))

    def _pad_widths(self) -> list[int]:
        """The padding as `F.pad` takes it."""
        widths = []
        for dim in reversed(range(self._dims)):
            if self.padding == "same":
                total = self.dilation[dim] * (self.kernel_size[dim] - 1)
            else:
                total = 0 if isinstance(self.padding, str) else 2 * self.padding[dim]
            widths += [total // 2, total - total // 2]
        return widths

    # PyTorch's name for it. A subclass may store its own.
    _reversed_padding_repeated_twice = _Derived(_pad_widths)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding: Any = self.padding
        if self.padding_mode != "zeros":
            input, padding = F.pad(input, self._pad_widths(), self.padding_mode), 0
        convolve: Any = (F.conv1d, F.conv2d, F.conv3d)[self._dims - 1]
        return convolve(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * self._dims, (1,) * self._dims
        return (
            self._format_fields("in_channels out_channels kernel_size= stride=")
            + unusual(self, padding=zeros, dilation=ones, output_padding=zeros, groups=1)
            + (", bias=False" if self.bias is None else "")
            + unusual(self, padding_mode="zeros")
        )


class _ConvTransposeNd(_ConvNd):
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Ints = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if padding_mode != "zeros" or isinstance(padding, str):
            raise ValueError(f"{type(self).__name__} pads only with zeros, by given widths")
        window = kernel_size, stride, padding, dilation
        super().__init__(in_channels, out_channels, *window, groups, bias, "zeros", device, dtype)
        self.output_padding = per_dim(self._dims, output_padding)

    def _padding_to_reach(self, input: Tensor, output_size: Any) -> list[int]:
        if len(output_size) not in (self._dims, input.ndim):
            raise ValueError(f"output_size must have {self._dims} or {input.ndim} elements")
        extras = []
        for dim in range(-self._dims, 0):
            span = self.dilation[dim] * (self.kernel_size[dim] - 1) + 1
            least = (input.shape[dim] - 1) * self.stride[dim] + span - 2 * int(self.padding[dim])
            if not least <= output_size[dim] < least + self.stride[dim]:
                raise ValueError(
                    f"requested an output size of {output_size}, but valid sizes for dim {dim} "
                    f"range from {least} to {least + self.stride[dim] - 1}"
                )
            extras.append(output_size[dim] - least)
        return extras

    def forward(self, input: Tensor, output_size: Any = None) -> Tensor:
        extra: Any = self.output_padding
        if output_size is not None:
            extra = self._padding_to_reach(input, output_size)
        convolve: Any = (F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d)[self._dims - 1]
        options = self.stride, self.padding, extra, self.groups, self.dilation
        return convolve(input, self.weight, self.bias, *options)


class Conv1d(_ConvNd):
    """Slides trained filters over signals."""

    _dims = 1


class Conv2d(_ConvNd):
    """Slides trained filters over images."""

    _dims = 2


class Conv3d(_ConvNd):
    """Slides trained filters over volumes."""

    _dims = 3


class ConvTranspose1d(_ConvTransposeNd):
    """The transpose of `Conv1d`, whose stride enlarges signals."""

    _dims = 1


class ConvTranspose2d(_ConvTransposeNd):
    """The transpose of `Conv2d`, whose stride enlarges images."""

    _dims = 2


class ConvTranspose3d(_ConvTransposeNd):
    """The transpose of `Conv3d`, whose stride enlarges volumes."""

    _dims = 3
