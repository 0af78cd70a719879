"""The gamma distribution."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._gamma_draws import _standard_gamma
from cygrad.distributions._precise import gamma_entropy, log_gamma_density, result_dtype, widened
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _Parameter, _Shape

__all__ = ["Gamma"]


class Gamma(Distribution):
    """The wait for `concentration` events that happen at a constant `rate`."""

    concentration: Tensor
    rate: Tensor
    arg_constraints = {"concentration": constraints.positive, "rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    _parts = ("concentration", "rate")
    mean = property(lambda self: self.concentration / self.rate)
    mode = property(lambda self: (self.concentration - 1).clamp_min(0) / self.rate)
    variance = property(lambda self: self.mean / self.rate)

    def __init__(
        self, concentration: _Parameter, rate: _Parameter, validate_args: bool | None = None
    ) -> None:
        self._take(validate_args, concentration=concentration, rate=rate)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        drawn = _standard_gamma(self.concentration.expand(self._extended_shape(sample_shape)))
        return (drawn / self.rate).clamp_min(cygrad.finfo(drawn.dtype).tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        if not isinstance(value, Tensor):
            value = self.rate.new_tensor(value, dtype=cygrad.float64)
        a, rate, x = widened(self.concentration, self.rate, self._checked(value))[1:]
        return (log_gamma_density(a, rate * x) + rate.log()).to(result_dtype(self.rate))

    def cdf(self, value: Tensor) -> Tensor:
        dtype, a, rate, x = widened(self.concentration, self.rate, self._checked(value))
        return cygrad.igamma(a, rate * x).to(dtype)

    def entropy(self) -> Tensor:
        dtype, a, rate = widened(self.concentration, self.rate)
        return (gamma_entropy(a) - rate.log()).to(dtype)
