"""Special functions and derivatives that are too long for the table, or that stand on SciPy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cygrad._core.dispatch.host import on_arrays, to_host
from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import get_default_dtype
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.arrays import runs
from cygrad._ops.precision import is_half, widened

# Below this, the closed form of sinc's derivative cancels, and its series is exact to rounding.
_SINC_SERIES_BOUND = 0.5
_SINC_SERIES = [(-1) ** k * 2 * k / math.factorial(2 * k + 1) for k in range(7, 0, -1)]


def _float_dtype(tensor: Tensor) -> Any:
    return tensor.dtype if tensor.is_floating_point() else get_default_dtype()


def mvlgamma(tensor: Tensor, p: int) -> Tensor:
    if p < 1:
        raise RuntimeError(f"mvlgamma needs p >= 1, but got {p}")
    shifts = ops.arange(p, dtype=_float_dtype(tensor), device=tensor.device) / 2
    return ops.lgamma(tensor.unsqueeze(-1) - shifts).sum(-1) + p * (p - 1) * math.log(math.pi) / 4


def polygamma(tensor: Tensor, n: int) -> Tensor:
    if n < 0:
        raise RuntimeError(f"polygamma needs n >= 0, but got {n}")
    return ops._polygamma(tensor, n)


def sinc_derivative(tensor: Tensor, result: Tensor) -> Tensor:
    if is_half(tensor):
        tensor = tensor.float()
        result = ops.sinc(tensor)
    angle = tensor * math.pi
    near = angle.abs() < _SINC_SERIES_BOUND
    small = ops.where(near, angle, 0)
    square = small * small
    series = square * _SINC_SERIES[0] + _SINC_SERIES[1]
    for coefficient in _SINC_SERIES[2:]:
        series = series * square + coefficient
    closed = (angle.cos() - result) / ops.where(near, 1, tensor)
    return ops.where(near, math.pi * small * series, closed)


def spherical_j0_derivative(tensor: Tensor) -> Tensor:
    tensor = ops.where(tensor.isinf(), 0, widened(tensor))  # The slope is 0 at both.
    return sinc_derivative(tensor / math.pi, ops.spherical_bessel_j0(tensor)) / math.pi


def gamma_density(shape: Tensor, point: Tensor) -> Tensor:
    shape, point = widened(shape), widened(point)
    return ops.exp(ops.xlogy(shape - 1, point) - point - ops.lgamma(shape))


def unknown_derivative(grad: Tensor, name: str) -> Tensor:
    raise NotImplementedError(f"the derivative of {name} in its first argument is not implemented")


def _call_scipy(xp: Any, out: Any, values: Any, function: Callable[[Any, Any], Any]) -> None:
    import scipy.special  # noqa: PLC0415

    for part, points in runs(xp, out, (values,), (np.float64, np.float64)):
        part[...] = function(scipy.special, points)


def _on_host(tensor: Tensor, function: Callable[[Any, Any], Any]) -> Tensor:
    values = to_host(tensor)
    out = ops.empty(tensor.shape, dtype=_float_dtype(tensor), device=values.device)
    on_arrays(_call_scipy, (out,), (values,), function)
    return out.to(tensor.device)


def zeta_slope(power: Tensor | float, shift: Tensor) -> Tensor:
    """By the shift. In 16 bits, the next power would be rounded."""
    power = widened(power) if isinstance(power, Tensor) else power
    return -power * ops.zeta(power + 1, widened(shift))


def bessel(tensor: Tensor, kind: str, order: int) -> Tensor:
    if kind not in ("jv", "yv", "kv", "kve"):
        raise RuntimeError(f"there are no Bessel functions of the kind {kind!r}")
    # SciPy's functions of one order are faster, and take any magnitude.
    fixed = f"{kind[0]}{order}{kind[2:]}"
    if order in (0, 1):
        return _on_host(tensor, lambda special, x: getattr(special, fixed)(x))
    return _on_host(tensor, lambda special, x: getattr(special, kind)(order, x))


def bessel_derivative(tensor: Tensor, kind: str, order: int) -> Tensor:
    tensor = widened(tensor)
    above = ops._bessel(tensor, kind, order + 1)
    if order == 0:
        slope = -above
    else:
        below = ops._bessel(tensor, kind, order - 1)
        slope = ((-below if kind[0] == "k" else below) - above) / 2
    return slope + ops._bessel(tensor, kind, order) if kind == "kve" else slope


def airy(tensor: Tensor, derivative: bool) -> Tensor:
    # SciPy gives NaN far beyond the point where both have underflowed.
    return _on_host(tensor, lambda special, x: special.airy(np.minimum(x, 200))[int(derivative)])
