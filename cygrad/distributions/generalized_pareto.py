"""The generalised Pareto distribution."""

import math

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _open_uniform, _Parameter, _Shape

__all__ = ["GeneralizedPareto"]

_SMALL = 1e-4  # Below this a ratio is 0 / 0 or nearly, and its series is exact to rounding.


def _log1p_ratio(x: Tensor) -> Tensor:
    """log(1 + x) / x."""
    is_small = x.abs() < _SMALL
    safe, near = x.masked_fill(is_small, 1), x.masked_fill(~is_small, 0)
    return cygrad.where(
        is_small, 1 - near * (1 / 2 - near * (1 / 3 - near / 4)), safe.log1p() / safe
    )


def _expm1_ratio(x: Tensor) -> Tensor:
    """(exp(x) - 1) / x."""
    is_small = x.abs() < _SMALL
    safe, near = x.masked_fill(is_small, 1), x.masked_fill(~is_small, 0)
    return cygrad.where(
        is_small, 1 + near * (1 / 2 + near * (1 / 6 + near / 24)), safe.expm1() / safe
    )


class GeneralizedPareto(Distribution):
    """From `loc` up. The sign of `concentration` gives it a power tail, or an end."""

    arg_constraints = {
        "loc": constraints.real,
        "scale": constraints.positive,
        "concentration": constraints.real,
    }
    has_rsample = True
    _parts = ("loc", "scale", "concentration")
    loc: Tensor
    scale: Tensor
    concentration: Tensor
    support = constraints.dependent_property(
        lambda self: constraints.interval(self.loc, self._end()), is_discrete=False, event_dim=0
    )
    mode = property(lambda self: self.loc.where(self.concentration >= -1, self._end()))

    def __init__(
        self,
        loc: _Parameter,
        scale: _Parameter,
        concentration: _Parameter,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, loc=loc, scale=scale, concentration=concentration)

    def _end(self) -> Tensor:
        is_open = self.concentration >= 0
        end = self.loc - self.scale / self.concentration.masked_fill(is_open, -1)
        return end.masked_fill(is_open, math.inf)

    @property
    def mean(self) -> Tensor:
        diverges = self.concentration >= 1
        excess = self.scale / (1 - self.concentration.masked_fill(diverges, 0))
        return (self.loc + excess).masked_fill(diverges, math.nan)

    @property
    def variance(self) -> Tensor:
        diverges = self.concentration >= 0.5
        shape = self.concentration.masked_fill(diverges, 0)
        return ((self.scale / (1 - shape)).square() / (1 - 2 * shape)).masked_fill(
            diverges, math.nan
        )

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self.icdf(_open_uniform(self._extended_shape(sample_shape), self.loc))

    def log_survival_function(self, value: Tensor) -> Tensor:
        """The logarithm of the probability of a draw above `value`."""
        z = (self._checked(value).double() - self.loc) / self.scale
        dtype = cygrad.promote_types(value.dtype, self.loc.dtype)
        return (-z * _log1p_ratio(self.concentration * z)).to(dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        return (1 + self.concentration) * self.log_survival_function(value) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return -self.log_survival_function(value).expm1()

    def log_cdf(self, value: Tensor) -> Tensor:
        """The logarithm of `cdf`."""
        return self.cdf(value).log()

    def icdf(self, value: Tensor) -> Tensor:
        is_last = value == 1
        depth = -(-value.masked_fill(is_last, 0).double()).log1p()
        inside = self.loc + self.scale * depth * _expm1_ratio(self.concentration * depth)
        dtype = cygrad.promote_types(value.dtype, self.loc.dtype)
        return cygrad.where(is_last, self._end(), inside).to(dtype)

    def entropy(self) -> Tensor:
        return self.scale.log() + self.concentration + 1
