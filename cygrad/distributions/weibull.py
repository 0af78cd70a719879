"""The Weibull distribution."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions.exponential import Exponential
from cygrad.distributions.transformed_distribution import TransformedDistribution
from cygrad.distributions.transforms import AffineTransform, PowerTransform
from cygrad.distributions.utils import _Parameter, broadcast_all, euler_constant

__all__ = ["Weibull"]


class Weibull(TransformedDistribution):
    """`scale` times an exponential draw to the power `1 / concentration`."""

    arg_constraints = {"scale": constraints.positive, "concentration": constraints.positive}
    support = constraints.positive
    _parts = ("base_dist", "transforms", "scale", "concentration")
    mean = property(lambda self: self._moment(1))
    variance = property(lambda self: self._moment(2) - self._moment(1).square())

    def __init__(
        self, scale: _Parameter, concentration: _Parameter, validate_args: bool | None = None
    ) -> None:
        self.scale, self.concentration = broadcast_all(scale, concentration)
        base = Exponential(cygrad.ones_like(self.scale), validate_args=False)
        steps = [PowerTransform(self.concentration.reciprocal()), AffineTransform(0, self.scale)]
        super().__init__(base, steps, validate_args)

    def _moment(self, order: int) -> Tensor:
        return self.scale**order * (1 + order / self.concentration).lgamma().exp()

    @property
    def mode(self) -> Tensor:
        """The likeliest value, which is 0 for a concentration of up to 1."""
        power = self.concentration.reciprocal()
        return self.scale * (1 - power).clamp_min(0) ** power

    def entropy(self) -> Tensor:
        k = self.concentration
        return 1 + euler_constant * (k - 1) / k + (self.scale / k).log()
