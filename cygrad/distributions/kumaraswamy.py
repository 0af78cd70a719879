"""The Kumaraswamy distribution."""

import math

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions.beta import Beta
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import (
    _log_beta,
    _open_uniform,
    _Parameter,
    _power_term,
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
    mean = property(lambda self: self._moment(1))
    variance = property(lambda self: self._moment(2) - self._moment(1).square())

    def __init__(
        self,
        concentration1: _Parameter,
        concentration0: _Parameter,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, concentration1=concentration1, concentration0=concentration0)

    def _moment(self, order: int) -> Tensor:
        b = self.concentration0
        return b * _log_beta(1 + order / self.concentration1, b).exp()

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
        a, b = self.concentration1, self.concentration0
        return (a * b).log() + _power_term(a, self._checked(value)) + _power_term(b, 1 - value**a)

    def cdf(self, value: Tensor) -> Tensor:
        rest = (-(self._checked(value) ** self.concentration1)).log1p()
        return -(self.concentration0 * rest).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return (-((-value).log1p() / self.concentration0).expm1()) ** (1 / self.concentration1)

    def entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return 1 - 1 / b + (1 - 1 / a) * ((b + 1).digamma() + euler_constant) - (a * b).log()
