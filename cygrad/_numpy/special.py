"""What each ufunc of `scipy.special` computes, from tensors of one dtype."""

import math
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.operands import inexact, require
from cygrad._numpy.ufunc_table import Rule, cube_root, operators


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


def _voigt(x: Tensor, sigma: Tensor, gamma: Tensor) -> Tensor:
    sharp = sigma == 0
    width = ops.where(sharp, 1, sigma) * math.sqrt(2)
    smooth = ops.special_wofz(ops.complex(x, gamma) / width).real / (width * math.sqrt(math.pi))
    spike = sharp & (x == 0) & (gamma == 0)
    lorentz = gamma / (math.pi * ops.where(sharp & ~spike, x * x + gamma * gamma, 1))
    return ops.where(spike, math.inf, ops.where(sharp, lorentz, smooth))


def _student(degrees: Tensor, t: Tensor) -> Tensor:
    """Student's distribution function. A series stands for it near 0, where t * t is flat."""
    tiny, normal = t.abs() < 1e-4, degrees.isposinf()
    v, safe = ops.where(normal, 1, degrees), ops.where(tiny | t.isinf(), 1, t)
    square = safe * safe
    near = square < v
    inner = ops.special_betaincc(0.5, v / 2, ops.where(near, square / (v + square), 0.5))
    outer = ops.special_betainc(v / 2, 0.5, ops.where(near, 0.5, v / (v + square)))
    tail = ops.where(t.isinf(), 0, ops.where(near, inner, outer) / 2)
    small = ops.where(tiny, t, 0)
    peak = (-_log_beta(v / 2, v.new_full((), 0.5))).exp().to(t.dtype) / v.sqrt()
    series = 0.5 + peak * small * (1 - small * small * (v + 1) / (6 * v))
    found = ops.where(tiny, series, ops.where(t < 0, tail, 1 - tail))
    return ops.where(normal, ops.ndtr(t), found)


def _cylinder(name: str) -> Rule:
    return lambda order, z: getattr(ops, f"special_{name}")(order.real, inexact(z))


def _hankel(unit: complex) -> Rule:
    def hankel(order: Tensor, z: Tensor) -> Tensor:
        # The sum of J and iY would cancel where the function decays. K has no such place.
        z = inexact(z)
        z = z.to(z.dtype.to_complex())
        inside = (z.real >= 0) | (z.imag * unit.imag > 0)
        turn = (-unit * math.pi / 2 * (order.real + 1)).exp()
        by_k = 2 / math.pi * turn * ops.special_kv(order.real, -unit * ops.where(inside, z, 1))
        z = ops.where(inside, 1, z)
        by_sum = ops.special_jv(order.real, z) + unit * ops.special_yv(order.real, z)
        return ops.where(inside, by_k, by_sum)

    return hankel


def _lambert(z: Tensor, branch: Tensor, tolerance: Tensor) -> Tensor:
    """The result is exact to rounding, and so within any tolerance."""
    require(branch.numel() == 1, "more than one branch at a time")
    found = ops.special_lambertw(z, int(branch.real))
    return ops.broadcast_tensors([found, branch, tolerance])[0].to(ops.dtypes["complex128"])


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
    "cbrt": cube_root,
    "rel_entr": _relative_entropy,
    "kl_div": lambda x, y: _relative_entropy(x, y) - x + y,
    "huber": _huber,
    "boxcox": lambda x, power: _box_cox(x.log(), power),
    "boxcox1p": lambda x, power: _box_cox(x.log1p(), power),
    "chdtr": lambda degrees, x: ops.igamma(degrees / 2, x / 2),
    "chdtrc": lambda degrees, x: ops.igammac(degrees / 2, x / 2),
    "dawsn": lambda x: (ops.special_wofz(x).imag * (math.sqrt(math.pi) / 2)).to(x.dtype),
    "voigt_profile": _voigt,
    "stdtr": _student,
    "_zeta": lambda x, q: ops.zeta(x, q),
}
SCIPY: dict[str, Rule] = {
    **operators(
        "erf erfc erfcx erfinv ndtr ndtri log_ndtr expit=sigmoid logit log_expit=logsigmoid "
        "gammaln=lgamma psi=digamma gammainc=igamma gammaincc=igammac entr xlogy xlog1py "
        "exp2 expm1 log1p i0 i0e i1 i1e j0=bessel_j0 j1=bessel_j1 y0=bessel_y0 y1=bessel_y1 "
        "k0=modified_bessel_k0 k1=modified_bessel_k1 "
        "k0e=scaled_modified_bessel_k0 k1e=scaled_modified_bessel_k1 "
        "betainc=special_betainc betaincc=special_betaincc exp1=special_exp1 expi=special_expi "
        "ellipk=special_ellipk ellipe=special_ellipe wofz=special_wofz",
        floats=True,
    ),
    **{name: _cylinder(name) for name in ("jv", "yv", "iv", "kv", "ive", "kve")},
    "hankel1": _hankel(1j),
    "hankel2": _hankel(-1j),
    "yn": _of_reals(lambda n, x: ops.special_yv(n.detach().trunc(), x)),
    "kn": _of_reals(lambda n, x: ops.special_kv(n.detach().trunc(), x)),
    "_lambertw": _lambert,
    **{name: _of_reals(rule) for name, rule in _COMPOSED.items()},
}
