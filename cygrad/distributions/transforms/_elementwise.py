"""Transforms of each number on its own."""

import math
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions.transforms._base import Comparable
from cygrad.distributions.utils import _Parameter, _softplus, _sum_rightmost, broadcast_all


class _Rising(Comparable):
    domain: Any = constraints.real
    bijective = True
    sign: Any = 1


class _Broadcasting(_Rising):
    """Its settings broadcast with the input."""

    def forward_shape(self, shape: Any) -> Any:
        own = (getattr(getattr(self, name), "shape", ()) for name in self._settings)
        return cygrad.broadcast_shapes(shape, *own)

    inverse_shape = forward_shape


class ExpTransform(_Rising):
    """y = exp(x)."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class PowerTransform(_Broadcasting):
    """y = x ** exponent, for positive x."""

    domain = codomain = constraints.positive
    sign = property(lambda self: self.exponent.sign())
    _settings = ("exponent",)

    def __init__(self, exponent: _Parameter, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        [self.exponent] = broadcast_all(exponent)

    def _call(self, x: Tensor) -> Tensor:
        return x**self.exponent

    def _inverse(self, y: Tensor) -> Tensor:
        return y ** self.exponent.to(y.dtype).reciprocal()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (y / x * self.exponent).abs().log()


def _inside_unit_interval(y: Tensor) -> Tensor:
    limits = cygrad.finfo(y.dtype)
    return y.clamp(limits.tiny, 1 - limits.eps)


class SigmoidTransform(_Rising):
    """y = 1 / (1 + exp(-x)), kept from rounding to 0 or 1."""

    codomain = constraints.unit_interval

    def _call(self, x: Tensor) -> Tensor:
        return _inside_unit_interval(x.sigmoid())

    def _inverse(self, y: Tensor) -> Tensor:
        return _inside_unit_interval(y).logit()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -(_softplus(x) + _softplus(-x))


class SoftplusTransform(_Rising):
    """y = log(1 + exp(x))."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return _softplus(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + (-(-y).expm1()).log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -_softplus(-x)


class TanhTransform(_Rising):
    """y = tanh(x). That rounds to 1 early, so invert it through `cache_size=1`."""

    codomain = constraints.interval(-1.0, 1.0)

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return math.log(4) - 2 * cygrad.logaddexp(x, -x)


class AbsTransform(Comparable):
    """y = |x|."""

    domain, codomain = constraints.real, constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> Tensor:
        return y


class AffineTransform(_Broadcasting):
    """y = loc + scale * x, on events of `event_dim` dims."""

    _settings = ("loc", "scale", "event_dim")

    def __init__(
        self, loc: _Parameter, scale: _Parameter, event_dim: int = 0, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        self.loc, self.scale = loc, scale
        real = constraints.real
        self.domain = self.codomain = (
            constraints.independent(real, event_dim) if event_dim else real
        )

    @property
    def sign(self) -> Any:
        scale = self.scale
        return scale.sign() if isinstance(scale, Tensor) else int(scale > 0) - int(scale < 0)

    def _call(self, x: Tensor) -> Tensor:
        return x * self.scale + self.loc

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        scale = broadcast_all(y, self.scale)[1]
        return _sum_rightmost(scale.abs().log(), self.event_dim)


class CumulativeDistributionTransform(_Rising):
    """y = distribution.cdf(x)."""

    domain = property(lambda self: self.distribution.support, doc="The set of inputs.")
    codomain = constraints.unit_interval
    _settings = ("distribution",)

    def __init__(self, distribution: Any, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.distribution = distribution

    def _call(self, x: Tensor) -> Tensor:
        return self.distribution.cdf(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.distribution.icdf(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self.distribution.log_prob(x)
