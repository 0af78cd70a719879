"""The half-normal distribution."""

import math

from cygrad import Tensor
from cygrad.distributions._folded import Folded
from cygrad.distributions.normal import Normal
from cygrad.distributions.transforms import AbsTransform
from cygrad.distributions.utils import _Parameter

__all__ = ["HalfNormal"]


class HalfNormal(Folded):
    """The absolute value of a normal draw with the mean 0 and the standard deviation `scale`."""

    _parts = ("base_dist", "transforms")
    mean = property(lambda self: math.sqrt(2 / math.pi) * self.scale)
    variance = property(lambda self: (1 - 2 / math.pi) * self.scale.square())

    def __init__(self, scale: _Parameter, validate_args: bool | None = None) -> None:
        super().__init__(Normal(0, scale, validate_args=False), AbsTransform(), validate_args)

    def cdf(self, value: Tensor) -> Tensor:
        return (self._checked(value) / (self.scale * math.sqrt(2))).erf().clamp_min(0)
