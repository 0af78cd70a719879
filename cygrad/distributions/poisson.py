"""The Poisson distribution."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._precise import log_gamma_density, result_dtype, widened
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _Parameter, _Shape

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
        rate, count = widened(self.rate, self._checked(value))[1:]
        return log_gamma_density(count + 1, rate).to(result_dtype(self.rate))
