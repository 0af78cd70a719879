"""Student's t distribution."""

import math

from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._gamma_draws import _standard_gamma
from cygrad.distributions._precise import digamma_rest, log_rising, widened
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _Parameter, _Shape, _standard_normal

__all__ = ["StudentT"]

_NORMAL_DF = 1e100  # It stands in for more, and for infinity.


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

    def log_prob(self, value: Tensor) -> Tensor:
        dtype, df, loc, scale, x = widened(self.df, self.loc, self.scale, self._checked(value))
        df = df.clamp_max(_NORMAL_DF)
        tail = (((x - loc) / scale).square() / df).log1p() * ((df + 1) / -2)
        return (tail - _log_normaliser(df, scale)).to(dtype)

    def entropy(self) -> Tensor:
        dtype, df, scale = widened(self.df, self.scale)
        df = df.clamp_max(_NORMAL_DF)
        power = (df + 1) / 2
        digammas = df.reciprocal().log1p() + digamma_rest(df / 2) - digamma_rest(power)
        return (power * digammas + _log_normaliser(df, scale)).to(dtype)


def _log_normaliser(df: Tensor, scale: Tensor) -> Tensor:
    return scale.log() + (0.5 * (math.pi * df).log() - log_rising(df / 2, 0.5))
