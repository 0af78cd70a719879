"""The range and precision of each dtype."""

import functools
from typing import Any

import numpy as np

from cygrad._core.tensor.bfloat import bfloat16
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.dtypes import from_numpy_dtype, get_default_dtype

__all__ = ["finfo", "iinfo"]


def _as_dtype(kind: Any) -> DType:
    if isinstance(kind, DType):
        return kind
    if any(kind is each for each in (bool, int, float, complex)):
        return from_numpy_dtype(np.dtype(kind))
    raise TypeError(f"expected a cygrad.dtype, but got {kind!r}")


@functools.cache
def _float_limits(name: str) -> tuple[float, float, float, float]:
    known = np.finfo(name)
    resolution = float(f"1e-{known.precision}")
    return float(known.eps), float(known.max), float(known.smallest_normal), resolution


class _Limits:
    _shown: tuple[str, ...]
    dtype: str

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Limits) and other.dtype == self.dtype

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __repr__(self) -> str:
        fields = "".join(f"{name}={getattr(self, name):g}, " for name in self._shown)
        return f"{type(self).__name__}({fields}dtype={self.dtype})"


class finfo(_Limits):
    """The limits of a floating-point dtype, or of the parts of a complex one."""

    _shown = ("resolution", "min", "max", "eps", "smallest_normal", "tiny")

    def __init__(self, type: Any = None) -> None:
        if type is bfloat16:  # The range of float32, with 7 bits after the point.
            self.bits, self.dtype, self.eps, self.resolution = 16, "bfloat16", 2.0**-7, 0.01
            self.max, self.tiny = (2 - self.eps) * 2.0**127, 2.0**-126
            self.min, self.smallest_normal = -self.max, self.tiny
            return
        dtype = get_default_dtype() if type is None else _as_dtype(type).to_real()
        if not dtype.is_floating_point:
            raise TypeError(f"finfo takes a floating-point dtype; use iinfo for {dtype}")
        self.bits = 8 * dtype.itemsize
        self.dtype = f"float{self.bits}"
        self.eps, self.max, self.tiny, self.resolution = _float_limits(self.dtype)
        self.min, self.smallest_normal = -self.max, self.tiny


class iinfo(_Limits):
    """The limits of an integer dtype."""

    _shown = ("min", "max")

    def __init__(self, type: Any) -> None:
        dtype = _as_dtype(type)
        self.dtype = str(dtype).rpartition(".")[2]
        if "int" not in self.dtype:
            raise TypeError(f"iinfo takes an integer dtype, not {dtype}")
        self.bits: int = 8 * dtype.itemsize
        self.min: int = -(1 << self.bits - 1) if dtype.is_signed else 0
        self.max: int = self.min + (1 << self.bits) - 1
