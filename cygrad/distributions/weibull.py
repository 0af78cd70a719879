"""The Weibull distribution."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._precise import widened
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
    mean = property(lambda self: self.scale * (1 + 1 / self.concentration).lgamma().exp())

    def __init__(
        self, scale: _Parameter, concentration: _Parameter, validate_args: bool | None = None
    ) -> None:
        self.scale, self.concentration = broadcast_all(scale, concentration)
        base = Exponential(cygrad.ones_like(self.scale), validate_args=False)
        steps = [PowerTransform(self.concentration.reciprocal()), AffineTransform(0, self.scale)]
        super().__init__(base, steps, validate_args)

    @property
    def variance(self) -> Tensor:
        """The variance of the draw."""
        dtype, scale, k = widened(self.scale, self.concentration)
        square = 2 * (1 + 1 / k).lgamma()
        return (scale.square() * square.exp() * ((1 + 2 / k).lgamma() - square).expm1()).to(dtype)

    @property
    def mode(self) -> Tensor:
        """The likeliest value, which is 0 for a concentration of up to 1."""
        power = self.concentration.reciprocal()
        return self.scale * (1 - power).clamp_min(0) ** power

    def log_prob(self, value: Tensor) -> Tensor:
        dtype, scale, k, x = widened(self.scale, self.concentration, self._checked(value))
        return ((k / scale).log() + cygrad.xlogy(k - 1, x / scale) - (x / scale) ** k).to(dtype)

    def cdf(self, value: Tensor) -> Tensor:
        dtype, scale, k, x = widened(self.scale, self.concentration, value)
        return -(-((x / scale) ** k)).expm1().to(dtype)

    def entropy(self) -> Tensor:
        k = self.concentration
        return 1 + euler_constant * (k - 1) / k + (self.scale / k).log()
