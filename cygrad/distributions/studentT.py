"""Student's t distribution."""

import math

from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._gamma_draws import _standard_gamma
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _log_beta, _Parameter, _Shape, _standard_normal

__all__ = ["StudentT"]


class StudentT(Distribution):
    """A bell about `loc` whose tails get lighter with more degrees of freedom, `df`."""

    df: Tensor
    loc: Tensor
    scale: Tensor
    arg_constraints = {
        "df": constraints.positive,
        "loc": constraints.real,
        "scale": constraints.positive,
    }
    support = constraints.real
    has_rsample = True
    _parts = ("df", "loc", "scale")
    mean = property(lambda self: self.loc.masked_fill(self.df <= 1, math.nan))
    mode = property(lambda self: self.loc)

    def __init__(
        self,
        df: _Parameter,
        loc: _Parameter = 0.0,
        scale: _Parameter = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, df=df, loc=loc, scale=scale)

    @property
    def variance(self) -> Tensor:
        """Infinite for up to 2 degrees of freedom, and NaN for up to 1."""
        finite = self.scale.square() * self.df / (self.df - 2).masked_fill(self.df <= 2, 1)
        return finite.masked_fill(self.df <= 2, math.inf).masked_fill(self.df <= 1, math.nan)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        half = self.df.expand(self._extended_shape(sample_shape)) / 2
        z = _standard_normal(half.shape, half.dtype, half.device)
        return self.loc + self.scale * z * half.sqrt() * _standard_gamma(half).rsqrt()

    def _log_normaliser(self) -> Tensor:
        return (self.scale * self.df.sqrt()).log() + _log_beta(
            self.df / 2, self.df.new_full((), 0.5)
        )

    def log_prob(self, value: Tensor) -> Tensor:
        z = (self._checked(value) - self.loc) / self.scale
        return (z.square() / self.df).log1p() * (self.df + 1) / -2 - self._log_normaliser()

    def entropy(self) -> Tensor:
        power = (self.df + 1) / 2
        return power * (power.digamma() - (self.df / 2).digamma()) + self._log_normaliser()
