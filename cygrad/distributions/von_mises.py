"""The von Mises distribution."""

import math

import cygrad
from cygrad import Tensor
from cygrad._ops.sampling.samplers import _on_host
from cygrad.distributions import constraints
from cygrad.distributions._precise import widened
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _Parameter, _Shape

__all__ = ["VonMises"]

_SHARP = 1e4  # Above this, series in 1 / concentration replace Bessel functions that cancel.


class VonMises(Distribution):
    """An angle near `loc`. Samples lie in [-pi, pi], and the variance is the circular one."""

    loc: Tensor
    concentration: Tensor
    arg_constraints = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real
    _parts = ("loc", "concentration")
    mean = mode = property(lambda self: self.loc)

    def __init__(
        self, loc: _Parameter, concentration: _Parameter, validate_args: bool | None = None
    ) -> None:
        self._take(validate_args, loc=loc, concentration=concentration)

    @property
    def variance(self) -> Tensor:
        """1 less the length of the mean direction."""
        dtype, k = widened(self.concentration)
        inverse = k.clamp_min(_SHARP).reciprocal()
        series = inverse * (1 / 2 + inverse * (1 + inverse) / 8)
        return series.where(k > _SHARP, 1 - cygrad.special.i1e(k) / cygrad.special.i0e(k)).to(dtype)

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        loc = self.loc.detach().expand(self._extended_shape(sample_shape))
        centred = _on_host(
            "von Mises", None, loc, cygrad.zeros_like(loc), self.concentration.detach()
        )
        return (loc + centred + math.pi) % math.tau - math.pi

    def log_prob(self, value: Tensor) -> Tensor:
        dtype, loc, k, x = widened(self.loc, self.concentration, self._checked(value))
        inverse = k.clamp_min(_SHARP).reciprocal()
        series = 0.5 * (math.tau * inverse).log() + inverse * (1 / 8 + inverse / 16)
        normaliser = series.where(k > _SHARP, (math.tau * cygrad.special.i0e(k)).log())
        return (-2 * k * ((x - loc) / 2).sin().square() - normaliser).to(dtype)
