"""The uniform distribution."""

import math

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _Parameter, _Shape

__all__ = ["Uniform"]


class Uniform(Distribution):
    """Even on [low, high)."""

    low: Tensor
    high: Tensor
    has_rsample = True
    _parts = ("low", "high")
    support = constraints.dependent_property(
        lambda self: constraints.interval(self.low, self.high), is_discrete=False, event_dim=0
    )
    arg_constraints = property(
        lambda self: {
            "low": constraints.less_than(self.high),
            "high": constraints.greater_than(self.low),
        }
    )
    mean = property(lambda self: (self.low + self.high) / 2)
    mode = property(lambda self: cygrad.full_like(self.low, math.nan))
    variance = property(lambda self: (self.high - self.low).square() / 12)

    def __init__(
        self, low: _Parameter, high: _Parameter, validate_args: bool | None = None
    ) -> None:
        self._take(validate_args, low=low, high=high)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        drawn = self.icdf(cygrad.rand(shape, dtype=self.low.dtype, device=self.low.device))
        # Rounding can reach the open end, where the density is zero.
        last = self.high.detach().nextafter(self.low.detach())
        return drawn - (drawn.detach() - last).clamp_min(0)

    def log_prob(self, value: Tensor) -> Tensor:
        outside = ~((self._checked(value) >= self.low) & (value < self.high))
        return cygrad.where(outside, -math.inf, -self.entropy())

    def cdf(self, value: Tensor) -> Tensor:
        return ((self._checked(value) - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        return self.low + (self.high - self.low) * value

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()
