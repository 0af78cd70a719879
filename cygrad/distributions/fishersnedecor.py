"""The F distribution."""

import math

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._gamma_draws import _standard_gamma
from cygrad.distributions._precise import log_beta_density, widened
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _Parameter, _Shape

__all__ = ["FisherSnedecor"]


class FisherSnedecor(Distribution):
    """The ratio of two chi-squared draws, each divided by its degrees of freedom."""

    df1: Tensor
    df2: Tensor
    arg_constraints = {"df1": constraints.positive, "df2": constraints.positive}
    support = constraints.positive
    has_rsample = True
    _parts = ("df1", "df2")
    mean = property(lambda self: self.df2 / _excess(self.df2, 2))
    mode = property(lambda self: _excess(self.df1, 2) * self.df2 / (self.df1 * (self.df2 + 2)))

    def __init__(self, df1: _Parameter, df2: _Parameter, validate_args: bool | None = None) -> None:
        self._take(validate_args, df1=df1, df2=df2)

    @property
    def variance(self) -> Tensor:
        """NaN unless `df2` is above 4."""
        spread = (self.df1 + self.df2 - 2) / (self.df1 * _excess(self.df2, 4))
        return 2 * self.mean.square() * spread

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        above, below = (_standard_gamma(df.expand(shape) / 2) / df for df in (self.df1, self.df2))
        limits = cygrad.finfo(above.dtype)
        return (above / below).clamp(limits.tiny, limits.max)

    def log_prob(self, value: Tensor) -> Tensor:
        dtype, df1, df2, x = widened(self.df1, self.df2, self._checked(value))
        odds = x * df1 / df2  # Those of a beta draw.
        logs = -odds.reciprocal().log1p(), -odds.log1p()
        beta = log_beta_density(df1 / 2, df2 / 2, odds / (1 + odds), 1 / (1 + odds), *logs)
        return (beta + logs[0] + logs[1] - x.log()).to(dtype)


def _excess(df: Tensor, least: int) -> Tensor:
    return (df - least).masked_fill(df <= least, math.nan)
