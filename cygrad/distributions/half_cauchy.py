"""The half-Cauchy distribution."""

import math

import cygrad
from cygrad import Tensor
from cygrad.distributions._folded import Folded
from cygrad.distributions.cauchy import Cauchy
from cygrad.distributions.transforms import AbsTransform
from cygrad.distributions.utils import _Parameter

__all__ = ["HalfCauchy"]


class HalfCauchy(Folded):
    """The absolute value of a Cauchy draw about 0, so its median is `scale`."""

    _parts = ("base_dist", "transforms")
    mean = variance = property(lambda self: cygrad.full_like(self.scale, math.inf))

    def __init__(self, scale: _Parameter, validate_args: bool | None = None) -> None:
        super().__init__(Cauchy(0, scale, validate_args=False), AbsTransform(), validate_args)

    def cdf(self, value: Tensor) -> Tensor:
        return ((self._checked(value) / self.scale).atan() * (2 / math.pi)).clamp_min(0)
