"""The range and precision of each dtype."""

import functools
import math
from typing import Any

import numpy as np

from cygrad._backends.interface import DTYPE_ROWS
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
    row = next(each for each in DTYPE_ROWS if each.name == name)
    eps, highest = 2.0 ** (1 - row.digits), 2 ** (row.exponent_bits - 1) - 1
    resolution = float(f"1e-{int(-math.log10(eps))}")
    return eps, (2 - eps) * 2.0**highest, 2.0 ** (1 - highest), resolution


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
        if isinstance(known := getattr(type, "_limits", None), dict):
            vars(self).update(known)  # Of a dtype that can only be named, under the launcher.
            return
        dtype = get_default_dtype() if type is None else _as_dtype(type).to_real()
        if not dtype.is_floating_point:
            raise TypeError(f"finfo takes a floating-point dtype; use iinfo for {dtype}")
        self.bits = 8 * dtype.itemsize
        self.dtype = dtype._name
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
