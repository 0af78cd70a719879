"""The exponential distribution."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _Parameter, _Shape

__all__ = ["Exponential"]


class Exponential(Distribution):
    """The wait for an event that happens at a constant `rate`."""

    rate: Tensor
    arg_constraints = {"rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    _parts = ("rate",)
    mean = stddev = property(lambda self: self.rate.reciprocal())
    mode = property(lambda self: cygrad.zeros_like(self.rate))
    variance = property(lambda self: self.mean.square())

    def __init__(self, rate: _Parameter, validate_args: bool | None = None) -> None:
        self._take(validate_args, rate=rate)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self.rate.new_empty(self._extended_shape(sample_shape)).exponential_() / self.rate

    def log_prob(self, value: Tensor) -> Tensor:
        return self.rate.log() - self._checked(value) * self.rate

    def cdf(self, value: Tensor) -> Tensor:
        return -(-self._checked(value) * self.rate).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return (-value).log1p() / -self.rate

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()
