"""What each ufunc of NumPy and `scipy.special` computes, from tensors of one dtype."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.operands import adopted, detached, inexact, is_inexact, require

Rule = Callable[..., Any]


def _operator(name: str, floats: bool) -> Rule:
    if floats:
        return lambda *tensors: getattr(ops, name)(*map(inexact, tensors))
    return lambda *tensors: getattr(ops, name)(*tensors)


def _operators(names: str, floats: bool = False) -> dict[str, Rule]:
    """Each word is a name that both libraries use, or theirs and ours around an equals sign."""
    pairs = (word.partition("=") for word in names.split())
    return {theirs: _operator(ours or theirs, floats) for theirs, _, ours in pairs}


def _sign(x: Tensor) -> Tensor:
    return ops.sgn(x) if x.is_complex() else ops.where(x.isnan(), x.detach(), ops.sign(x))


def _rounding(name: str) -> Rule:
    return lambda x: getattr(ops, name)(x) if is_inexact(x) else x.clone()


def by_parts(function: Rule, x: Tensor) -> Tensor:
    return ops.complex(function(x.real), function(x.imag)) if x.is_complex() else function(x)


def _cube_root(x: Tensor) -> Tensor:
    x = inexact(x)
    root = ops.copysign(x.abs() ** (1 / 3), x)
    # The exponent is rounded, so 64 would miss 4. One step of Newton's method mends the value.
    rough = root.detach()
    return root - ops.nan_to_num((rough - x.detach() / (rough * rough)) / 3, 0.0, 0.0, 0.0)


def _fraction_and_whole(x: Tensor) -> tuple[Tensor, Tensor]:
    x = inexact(x)
    return ops.where(x.isinf(), 0, x - x.trunc()), x.trunc()


def matmul(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype._name == "bool":
        return ops.matmul(a.long(), b.long()) != 0
    return ops.matmul(a, b)


def vecdot(a: Tensor, b: Tensor, axis: int = -1, keepdims: bool = False, **others: Any) -> Tensor:
    require(not others, f"the argument {', '.join(others)}")
    if a.shape[axis] != b.shape[axis]:
        raise ValueError(f"vecdot: the lengths {a.shape[axis]} and {b.shape[axis]} differ")
    found = (a.conj().movedim(axis, -1) * b.movedim(axis, -1)).sum(-1, dtype=a.dtype)
    return found.unsqueeze(axis) if keepdims else found


NUMPY: dict[str, Rule] = {
    **_operators(
        "add subtract=sub multiply=mul floor_divide remainder fmod power=pow "
        "float_power negative=neg absolute=abs square maximum minimum fmax fmin gcd lcm "
        "equal=eq not_equal=ne less=lt less_equal=le greater=gt greater_equal=ge "
        "isnan isinf isfinite signbit logical_and logical_or logical_xor logical_not "
        "bitwise_and bitwise_or bitwise_xor invert=bitwise_not "
        "left_shift=bitwise_left_shift right_shift=bitwise_right_shift"
    ),
    **_operators(
        "sqrt exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2 hypot copysign nextafter "
        "sin cos tan arcsin=asin arccos=acos arctan=atan arctan2=atan2 fabs=abs reciprocal "
        "sinh cosh tanh arcsinh=asinh arccosh=acosh arctanh=atanh "
        "divide=div deg2rad radians=deg2rad rad2deg degrees=rad2deg",
        floats=True,
    ),
    **{name: _rounding(name) for name in ("floor", "ceil", "trunc")},
    "rint": lambda x: by_parts(ops.round, inexact(x)),
    "positive": lambda x: x.clone(),
    "conjugate": lambda x: x.conj().clone(),
    "sign": _sign,
    "cbrt": _cube_root,
    "heaviside": lambda x, at_zero: ops.where(x.isnan(), x.detach(), ops.heaviside(x, at_zero)),
    "ldexp": lambda x, exponent: ops.ldexp(inexact(x), exponent.detach().long()),
    "frexp": lambda x: tuple(ops.frexp(inexact(x))),
    "modf": _fraction_and_whole,
    "divmod": lambda a, b: (ops.floor_divide(a, b), ops.remainder(a, b)),
    "spacing": lambda x: adopted(np.spacing(detached(x))),
    "bitwise_count": lambda x: adopted(np.bitwise_count(detached(x))),
    "matmul": matmul,
    "vecdot": vecdot,
    "matvec": lambda a, x: matmul(a, x.unsqueeze(-1)).squeeze(-1),
    "vecmat": lambda x, a: matmul(x.conj().unsqueeze(-2), a).squeeze(-2),
}


def _gamma_sign(x: Tensor) -> Tensor:
    x = x.detach()
    sign = ops.where(x < 0, 1 - 2 * (x.floor() % 2), ops.copysign(ops.ones_like(x), x))
    return ops.where(x.isnan() | ((x < 0) & (x == x.floor())), math.nan, sign)


def _log_beta(a: Tensor, b: Tensor) -> Tensor:
    a, b = a.double(), b.double()  # The terms cancel.
    small, large = ops.where(a < b, a, b), ops.where(a < b, b, a)
    far = (large > 1e3) & (a + b > 1e3)
    # Stirling's series gives the difference of the two large terms without them.
    x, step = ops.where(far, large, 1), ops.where(far, small, 1)
    total = x + step
    gain = (x - 0.5) * (step / x).log1p() + step * total.log() - step
    gain = gain + (1 / total - 1 / x) / 12 - (total**-3 - x**-3) / 360
    return small.lgamma() - ops.where(far, gain, (a + b).lgamma() - large.lgamma())


def _beta(a: Tensor, b: Tensor) -> Tensor:
    sign = _gamma_sign(a) * _gamma_sign(b) * _gamma_sign(a + b)
    return sign * _log_beta(a, b).exp().to(a.dtype)


def _relative_entropy(x: Tensor, y: Tensor) -> Tensor:
    inside = (x > 0) & (y > 0)
    outside = ops.where((x == 0) & (y >= 0), 0, ops.full_like(y, math.inf))
    outside = ops.where(x.isnan() | y.isnan(), math.nan, outside)
    x, y = ops.where(inside, x, 1), ops.where(inside, y, 1)
    return ops.where(inside, x * (x / y).log(), outside)


def _huber(delta: Tensor, r: Tensor) -> Tensor:
    found = ops.where(r.abs() <= delta, r * r / 2, delta * (r.abs() - delta / 2))
    return ops.where(delta < 0, math.inf, found)


def _exprel(x: Tensor) -> Tensor:
    small = x.abs() < 1e-2  # There the quotient's derivatives cancel, and the series is exact.
    far, near, series = ops.where(small, 1, x), ops.where(small, x, 0), ops.ones_like(x)
    for term in range(8, 1, -1):
        series = 1 + series * near / term
    return ops.where(small, series, ops.where(x.isposinf(), math.inf, far.expm1() / far))


def _box_cox(logarithm: Tensor, power: Tensor) -> Tensor:
    at_zero = logarithm.isneginf() & (power > 0)
    logarithm = ops.where(at_zero, 0, logarithm)
    limit = -1 / ops.where(at_zero, power, 1)
    exponent = ops.where(logarithm.isinf(), 0, power * logarithm)
    return ops.where(at_zero, limit, logarithm * _exprel(exponent))


def _of_reals(rule: Rule) -> Rule:
    def checked(*tensors: Tensor) -> Any:
        require(not tensors[0].is_complex(), "a complex argument")
        return rule(*map(inexact, tensors))

    return checked


_COMPOSED: dict[str, Rule] = {
    "gamma": lambda x: _gamma_sign(x) * x.double().lgamma().exp().to(x.dtype),
    "rgamma": lambda x: _gamma_sign(x).nan_to_num(1.0) * (-x.double().lgamma()).exp().to(x.dtype),
    "gammasgn": _gamma_sign,
    "loggamma": lambda x: ops.where(x < 0, math.nan, x.lgamma()),
    "betaln": lambda a, b: _log_beta(a, b).to(a.dtype),
    "beta": _beta,
    "erfcinv": lambda x: ops.ndtri(x / 2) * -math.sqrt(0.5),
    "exp10": lambda x: 10.0**x,
    "exprel": _exprel,
    "cosm1": lambda x: -2 * (x / 2).sin() ** 2,
    "cbrt": _cube_root,
    "rel_entr": _relative_entropy,
    "kl_div": lambda x, y: _relative_entropy(x, y) - x + y,
    "huber": _huber,
    "boxcox": lambda x, power: _box_cox(x.log(), power),
    "boxcox1p": lambda x, power: _box_cox(x.log1p(), power),
    "chdtr": lambda degrees, x: ops.igamma(degrees / 2, x / 2),
    "chdtrc": lambda degrees, x: ops.igammac(degrees / 2, x / 2),
}
SCIPY: dict[str, Rule] = {
    **_operators(
        "erf erfc erfcx erfinv ndtr ndtri log_ndtr expit=sigmoid logit log_expit=logsigmoid "
        "gammaln=lgamma psi=digamma gammainc=igamma gammaincc=igammac entr xlogy xlog1py "
        "exp2 expm1 log1p i0 i0e i1 i1e j0=bessel_j0 j1=bessel_j1 y0=bessel_y0 y1=bessel_y1 "
        "k0=modified_bessel_k0 k1=modified_bessel_k1 "
        "k0e=scaled_modified_bessel_k0 k1e=scaled_modified_bessel_k1",
        floats=True,
    ),
    **{name: _of_reals(rule) for name, rule in _COMPOSED.items()},
}
