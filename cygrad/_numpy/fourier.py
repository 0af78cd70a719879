"""`np.fft`."""

from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.operands import axes_of, write
from cygrad._numpy.table import implements


def _along_one_axis(name: str) -> None:
    @implements(f"fft.{name}")
    def transform(
        a: Tensor, n: Any = None, axis: int = -1, norm: Any = None, out: Any = None
    ) -> Any:
        return write(getattr(ops, f"fft_{name}")(a, n, axis, norm), out)


def _along_many_axes(name: str, suffix: str, default: Any) -> None:
    @implements(f"fft.{name}{suffix}")
    def transform(
        a: Tensor, s: Any = None, axes: Any = default, norm: Any = None, out: Any = None
    ) -> Any:
        return write(getattr(ops, f"fft_{name}n")(a, s, axes, norm), out)


def _shift(name: str) -> None:
    @implements(f"fft.{name}")
    def shift(x: Tensor, axes: Any = None) -> Tensor:
        return getattr(ops, f"fft_{name}")(x, axes_of(x, axes))


for _name in ("fft", "ifft", "rfft", "irfft"):
    _along_one_axis(_name)
    _along_many_axes(_name, "2", (-2, -1))
    _along_many_axes(_name, "n", None)
_along_one_axis("hfft")
_along_one_axis("ihfft")
_shift("fftshift")
_shift("ifftshift")
