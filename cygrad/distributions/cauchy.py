"""The Cauchy distribution."""

import math

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _Parameter, _Shape

__all__ = ["Cauchy"]


class Cauchy(Distribution):
    """Heavy tails about the median `loc`, from which the quartiles are `scale` away."""

    loc: Tensor
    scale: Tensor
    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True
    _parts = ("loc", "scale")
    mean = property(lambda self: cygrad.full_like(self.loc, math.nan))
    mode = property(lambda self: self.loc)
    variance = property(lambda self: cygrad.full_like(self.loc, math.inf))

    def __init__(
        self, loc: _Parameter, scale: _Parameter, validate_args: bool | None = None
    ) -> None:
        self._take(validate_args, loc=loc, scale=scale)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return (
            self.loc + self.scale * self.loc.new_empty(self._extended_shape(sample_shape)).cauchy_()
        )

    def log_prob(self, value: Tensor) -> Tensor:
        z = (self._checked(value) - self.loc) / self.scale
        return -z.square().log1p() - (math.pi * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        return cygrad.atan2(self.scale, self.loc - self._checked(value)) / math.pi

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * ((value - 0.5) * math.pi).tan()

    def entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()
