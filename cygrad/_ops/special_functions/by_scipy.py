"""Special functions of SciPy's that PyTorch lacks. SciPy gives the values, on the host."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from cygrad._core.dispatch.host import on_arrays
from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import get_default_dtype
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.arrays import runs
from cygrad._ops.precision import widened

# The signs of the orders below and above in twice the derivative.
_NEIGHBOURS = {
    "jv": (1, -1), "yv": (1, -1), "iv": (1, 1), "ive": (1, 1), "kv": (-1, -1), "kve": (-1, -1),
}  # fmt: skip
# From here on the closed form of wofz's derivative cancels, and its series is exact to rounding.
_FADDEEVA_SERIES_BOUND = 30
_FADDEEVA_SERIES = [math.prod(range(1, 2 * k + 2, 2)) / 2**k for k in range(6, -1, -1)]


def operands(*values: Any) -> tuple[Tensor, ...]:
    """Tensors and numbers in one shape and one inexact dtype."""
    tensors = [each for each in values if isinstance(each, Tensor)]
    if not tensors:
        raise TypeError("at least one argument must be a tensor")
    model = max(tensors, key=lambda each: each.ndim)
    dtype = reduce(ops.promote_types, (each.dtype for each in tensors))
    dtype = dtype if dtype.is_floating_point or dtype.is_complex else get_default_dtype()
    if any(isinstance(each, complex) for each in values):
        dtype = ops.promote_types(dtype, ops.dtypes["complex64"])
    return ops.broadcast_tensors([
        each.to(dtype) if isinstance(each, Tensor) else model.new_full((), each, dtype=dtype)
        for each in values
    ])  # fmt: skip


def as_complex(tensor: Tensor) -> Tensor:
    (tensor,) = operands(tensor)
    return tensor.to(ops.promote_types(tensor.dtype, ops.dtypes["complex64"]))


def _call(xp: Any, out: Any, *given: Any) -> None:
    import scipy.special  # noqa: PLC0415

    *inputs, function = given
    dtypes = [np.result_type(each, np.float64) for each in (out, *inputs)]
    for part, *points in runs(xp, out, inputs, dtypes):
        part[...] = function(scipy.special, *points)


def _on_host(function: Callable[..., Any], *tensors: Tensor) -> Tensor:
    """The result is like the last tensor."""
    last = tensors[-1]
    if any(each.shape != last.shape for each in tensors):
        raise RuntimeError("the arguments of a special function must have one shape")
    if last.device.type == "meta":
        return last.new_empty(last.shape)
    out = ops.empty(last.shape, dtype=last.dtype, device="cpu")
    on_arrays(_call, (out,), [each.cpu() for each in tensors], function)
    return out.to(last.device)


def cylinder(order: Any, point: Any, kind: str) -> Tensor:
    if order.is_complex() if isinstance(order, Tensor) else isinstance(order, complex):
        raise TypeError(f"the order of {kind} must be real")
    order, point = operands(order, point)
    return ops._cylinder(order.real, point, kind)


def cylinder_values(order: Tensor, point: Tensor, kind: str) -> Tensor:
    if kind not in _NEIGHBOURS:
        raise RuntimeError(f"there are no Bessel functions of the kind {kind!r}")
    return _on_host(lambda special, v, z: getattr(special, kind)(v, z), order, point)


def cylinder_backward(grad: Tensor, order: Tensor, point: Tensor, kind: str) -> Tensor:
    order, point, (below, above) = widened(order), widened(point), _NEIGHBOURS[kind]
    slope = below / 2 * ops._cylinder(order - 1, point, kind)
    slope = slope + above / 2 * ops._cylinder(order + 1, point, kind)
    if kind == "kve":
        slope = slope + ops._cylinder(order, point, kind)
    found = grad * slope.conj()
    if kind == "ive":  # Its scale depends on the real part alone.
        found = found - point.real.sign() * (grad * ops._cylinder(order, point, kind).conj()).real
    return found


def beta_share(a: Any, b: Any, point: Any, upper: bool) -> Tensor:
    return ops._incomplete_beta(*operands(a, b, point), upper)


def incomplete_beta(a: Tensor, b: Tensor, point: Tensor, upper: bool) -> Tensor:
    name = "betaincc" if upper else "betainc"
    return _on_host(lambda special, *given: getattr(special, name)(*given), a, b, point)


def beta_density(a: Tensor, b: Tensor, point: Tensor) -> Tensor:
    a, b, x = a.double(), b.double(), point.double()  # The terms cancel.
    scale = (a + b).lgamma() - a.lgamma() - b.lgamma()
    return (ops.xlogy(a - 1, x) + ops.xlog1py(b - 1, -x) + scale).exp().to(widened(point).dtype)


def unknown_derivative(grad: Tensor, what: str) -> Tensor:
    raise NotImplementedError(f"the derivative in {what} is not implemented")


def exponential_integral(point: Tensor, positive: bool) -> Tensor:
    return _on_host(lambda special, z: special.expi(z) if positive else special.exp1(z), point)


def exponential_ratio(point: Tensor, positive: bool) -> Tensor:
    point = widened(point)
    return (point.exp() if positive else -(-point).exp()) / point


def elliptic(parameter: Tensor, second: bool, order: int) -> Tensor:
    """A derivative of K or E. As hypergeometric functions they do not cancel near zero."""
    if not 0 <= order <= 64:
        raise RuntimeError(f"the order of the derivative must be in [0, 64], but is {order}")

    def compute(special: Any, m: Any) -> Any:
        if order == 0:
            return special.ellipe(m) if second else special.ellipk(m)
        if order == 1:
            return special.elliprd(0, 1 - m, 1) / -6 if second else special.elliprd(0, 1, 1 - m) / 6
        a, b, c = 0.5 + order, 0.5 - second + order, 1.0 + order
        scale = special.poch(0.5, order) * special.poch(0.5 - second, order) / special.gamma(c)
        # Pfaff's transformation keeps the argument in [0, 1].
        mirrored = (1 - m) ** -a * special.hyp2f1(a, c - b, c, m / (m - 1))
        found = np.where(m < 0, mirrored, special.hyp2f1(a, b, c, m))
        return math.pi / 2 * scale * np.where(m > 1, math.nan, found)

    return _on_host(compute, parameter)


def faddeeva(point: Tensor) -> Tensor:
    return _on_host(lambda special, z: special.wofz(z), point)


def faddeeva_derivative(point: Tensor, result: Tensor) -> Tensor:
    z = point.to(ops.dtypes["complex128"])
    w = result if z is point else ops._faddeeva(z)
    far = (z.abs() > _FADDEEVA_SERIES_BOUND) & (z.imag > -z.real.abs() / 2)
    inverse = ops.where(far, z, 1) ** -2
    series = inverse * _FADDEEVA_SERIES[0]
    for coefficient in _FADDEEVA_SERIES[1:]:
        series = (series + coefficient) * inverse
    unit = 1j / math.sqrt(math.pi)
    return ops.where(far, -unit * series, 2 * (unit - z * w)).to(point.dtype)


def lambert(point: Tensor, branch: int) -> Tensor:
    return _on_host(lambda special, z: special.lambertw(z, branch), point)
