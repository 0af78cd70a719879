"""The von Mises distribution."""

import math

import cygrad
from cygrad import Tensor
from cygrad._api.samplers import _on_host
from cygrad.distributions import constraints
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _Parameter, _Shape

__all__ = ["VonMises"]


class VonMises(Distribution):
    """An angle near `loc`. Samples lie in [-pi, pi], and the variance is the circular one."""

    loc: Tensor
    concentration: Tensor
    arg_constraints = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real
    _parts = ("loc", "concentration")
    mean = mode = property(lambda self: self.loc)
    variance = property(
        lambda self: (
            1 - cygrad.special.i1e(self.concentration) / cygrad.special.i0e(self.concentration)
        )
    )

    def __init__(
        self, loc: _Parameter, concentration: _Parameter, validate_args: bool | None = None
    ) -> None:
        self._take(validate_args, loc=loc, concentration=concentration)

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        loc = self.loc.detach().expand(self._extended_shape(sample_shape))
        centred = _on_host(
            "von Mises", None, loc, cygrad.zeros_like(loc), self.concentration.detach()
        )
        return (loc + centred + math.pi) % math.tau - math.pi

    def log_prob(self, value: Tensor) -> Tensor:
        k, half_angle = self.concentration, (self._checked(value) - self.loc) / 2
        return -2 * k * half_angle.sin().square() - (math.tau * cygrad.special.i0e(k)).log()
