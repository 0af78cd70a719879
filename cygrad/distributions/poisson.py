"""The Poisson distribution."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _Parameter, _Shape, broadcast_all

__all__ = ["Poisson"]


class Poisson(Distribution):
    """The number of independent events, of which `rate` are expected."""

    rate: Tensor
    arg_constraints = {"rate": constraints.nonnegative}
    support = constraints.nonnegative_integer
    _parts = ("rate",)
    mean = variance = property(lambda self: self.rate)
    mode = property(lambda self: self.rate.floor())

    def __init__(self, rate: _Parameter, validate_args: bool | None = None) -> None:
        self._take(validate_args, rate=rate)

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        return cygrad.poisson(self.rate.expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        value = broadcast_all(self.rate, self._checked(value))[1].to(self.rate.dtype)
        return cygrad.xlogy(value, self.rate) - (value + 1).lgamma() - self.rate
