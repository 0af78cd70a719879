"""The inverse gamma distribution."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._precise import gamma_entropy, log_gamma_density, widened
from cygrad.distributions.gamma import Gamma
from cygrad.distributions.transformed_distribution import TransformedDistribution
from cygrad.distributions.transforms import PowerTransform
from cygrad.distributions.utils import _Parameter

__all__ = ["InverseGamma"]


class InverseGamma(TransformedDistribution):
    """The reciprocal of a gamma draw."""

    arg_constraints = Gamma.arg_constraints
    support = constraints.positive
    _parts = ("base_dist", "transforms")
    concentration = property(
        lambda self: self.base_dist.concentration,
        doc="The parameter `concentration`, for the whole batch.",
    )
    rate = property(
        lambda self: self.base_dist.rate, doc="The parameter `rate`, for the whole batch."
    )
    mode = property(lambda self: self.rate / (self.concentration + 1))
    mean = property(lambda self: self.rate / (self.concentration - 1).clamp_min(0))
    variance = property(lambda self: self.mean.square() / (self.concentration - 2).clamp_min(0))

    def __init__(
        self, concentration: _Parameter, rate: _Parameter, validate_args: bool | None = None
    ) -> None:
        base = Gamma(concentration, rate, validate_args)
        super().__init__(base, PowerTransform(base.rate.new_full((), -1)), validate_args)

    def log_prob(self, value: Tensor) -> Tensor:
        dtype, a, rate, x = widened(self.concentration, self.rate, self._checked(value))
        return (log_gamma_density(a, rate / x) + rate.log() - 2 * x.log()).to(dtype)

    def cdf(self, value: Tensor) -> Tensor:
        dtype, a, rate, x = widened(self.concentration, self.rate, value)
        return cygrad.igammac(a, rate / x).to(dtype)

    def entropy(self) -> Tensor:
        dtype, a, rate = widened(self.concentration, self.rate)
        return (gamma_entropy(a) - 2 * a.digamma() + rate.log()).to(dtype)
