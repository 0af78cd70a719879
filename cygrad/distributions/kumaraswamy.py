"""The Kumaraswamy distribution."""

import math

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._precise import log_rising, widened
from cygrad.distributions.beta import Beta
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import (
    _open_uniform,
    _Parameter,
    _Shape,
    euler_constant,
)

__all__ = ["Kumaraswamy"]


class Kumaraswamy(Distribution):
    """A share, as `Beta` is, with the simple distribution function 1 - (1 - x ** a) ** b."""

    concentration1: Tensor
    concentration0: Tensor
    arg_constraints = Beta.arg_constraints
    support = constraints.unit_interval
    has_rsample = True
    _parts = ("concentration1", "concentration0")
    mean = property(lambda self: self._log_moment(1).exp().to(self.concentration0.dtype))

    def __init__(
        self,
        concentration1: _Parameter,
        concentration0: _Parameter,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, concentration1=concentration1, concentration0=concentration0)

    def _log_moment(self, order: int) -> Tensor:
        step = order / self.concentration1.double()
        return (1 + step).lgamma() - log_rising(1 + self.concentration0.double(), step)

    @property
    def variance(self) -> Tensor:
        """The variance of the share."""
        square = 2 * self._log_moment(1)
        return (square.exp() * (self._log_moment(2) - square).expm1()).to(self.concentration0.dtype)

    @property
    def mode(self) -> Tensor:
        """The likeliest share, or NaN if a concentration is below 1."""
        a, b = self.concentration1, self.concentration0
        return (((a - 1) / (a * b - 1)) ** (1 / a)).masked_fill((a < 1) | (b < 1), math.nan)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        drawn = self.icdf(_open_uniform(self._extended_shape(sample_shape), self.concentration1))
        limits = cygrad.finfo(drawn.dtype)
        return drawn.clamp(limits.tiny, 1 - limits.eps / 2)

    def log_prob(self, value: Tensor) -> Tensor:
        dtype, a, b, x = widened(self.concentration1, self.concentration0, self._checked(value))
        powers = cygrad.xlogy(a - 1, x) + cygrad.special.xlog1py(b - 1, -(x**a))
        return ((a * b).log() + powers).to(dtype)

    def cdf(self, value: Tensor) -> Tensor:
        rest = (-(self._checked(value) ** self.concentration1)).log1p()
        return -(self.concentration0 * rest).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return (-((-value).log1p() / self.concentration0).expm1()) ** (1 / self.concentration1)

    def entropy(self) -> Tensor:
        dtype, a, b = widened(self.concentration1, self.concentration0)
        harmonic = (b + 1).digamma() + euler_constant
        return (1 - 1 / b + (1 - 1 / a) * harmonic - (a * b).log()).to(dtype)
