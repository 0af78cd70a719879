"""The Laplace distribution."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _open_uniform, _Parameter, _Shape

__all__ = ["Laplace"]


class Laplace(Distribution):
    """Falls by a factor of e with each `scale` of distance from `loc`."""

    loc: Tensor
    scale: Tensor
    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True
    _parts = ("loc", "scale")
    mean = mode = property(lambda self: self.loc)
    variance = property(lambda self: 2 * self.scale.square())

    def __init__(
        self, loc: _Parameter, scale: _Parameter, validate_args: bool | None = None
    ) -> None:
        self._take(validate_args, loc=loc, scale=scale)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self.icdf(_open_uniform(self._extended_shape(sample_shape), self.loc))

    def log_prob(self, value: Tensor) -> Tensor:
        return -(self._checked(value) - self.loc).abs() / self.scale - (2 * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        z = (self._checked(value) - self.loc) / self.scale
        tail = 0.5 * cygrad.where(z < 0, z, -z).exp()  # abs() would have no slope at the centre.
        return cygrad.where(z < 0, tail, 1 - tail)

    def icdf(self, value: Tensor) -> Tensor:
        depth = (2 * cygrad.where(value < 0.5, value, 1 - value)).log()
        return self.loc + self.scale * cygrad.where(value < 0.5, depth, -depth)

    def entropy(self) -> Tensor:
        return (2 * self.scale).log() + 1
