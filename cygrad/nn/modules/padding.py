"""Layers that pad the last dims. `padding` is one width, or (before, after) from the last dim."""

from cygrad import Tensor
from cygrad.nn import functional as F
from cygrad.nn.modules._shared import Ints, per_dim
from cygrad.nn.modules.module import Module

__all__ = [
    "CircularPad1d", "CircularPad2d", "CircularPad3d", "ConstantPad1d", "ConstantPad2d",
    "ConstantPad3d", "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d", "ReplicationPad1d",
    "ReplicationPad2d", "ReplicationPad3d", "ZeroPad1d", "ZeroPad2d", "ZeroPad3d",
]  # fmt: skip


class _PadNd(Module):
    _dims: int
    _mode: str
    _repr_fields = "padding"

    def __init__(self, padding: Ints) -> None:
        super().__init__()
        self.padding = per_dim(2 * self._dims, padding)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode)


class _ConstantPadNd(_PadNd):
    _repr_fields = "padding= value="

    def __init__(self, padding: Ints, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, "constant", self.value)


class ConstantPad1d(_ConstantPadNd):
    """Pads signals with one value."""

    _dims = 1


class ConstantPad2d(_ConstantPadNd):
    """Pads images with one value."""

    _dims = 2


class ConstantPad3d(_ConstantPadNd):
    """Pads volumes with one value."""

    _dims = 3


class ZeroPad1d(_PadNd):
    """Pads signals with zeros."""

    _dims, _mode = 1, "constant"


class ZeroPad2d(_PadNd):
    """Pads images with zeros."""

    _dims, _mode = 2, "constant"


class ZeroPad3d(_PadNd):
    """Pads volumes with zeros."""

    _dims, _mode = 3, "constant"


class ReflectionPad1d(_PadNd):
    """Pads signals with their mirror image."""

    _dims, _mode = 1, "reflect"


class ReflectionPad2d(_PadNd):
    """Pads images with their mirror image."""

    _dims, _mode = 2, "reflect"


class ReflectionPad3d(_PadNd):
    """Pads volumes with their mirror image."""

    _dims, _mode = 3, "reflect"


class ReplicationPad1d(_PadNd):
    """Pads signals with their edge."""

    _dims, _mode = 1, "replicate"


class ReplicationPad2d(_PadNd):
    """Pads images with their edge."""

    _dims, _mode = 2, "replicate"


class ReplicationPad3d(_PadNd):
    """Pads volumes with their edge."""

    _dims, _mode = 3, "replicate"


class CircularPad1d(_PadNd):
    """Pads signals by wrapping around."""

    _dims, _mode = 1, "circular"


class CircularPad2d(_PadNd):
    """Pads images by wrapping around."""

    _dims, _mode = 2, "circular"


class CircularPad3d(_PadNd):
    """Pads volumes by wrapping around."""

    _dims, _mode = 3, "circular"
