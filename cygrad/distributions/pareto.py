"""The Pareto distribution."""

from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._precise import widened
from cygrad.distributions.exponential import Exponential
from cygrad.distributions.transformed_distribution import TransformedDistribution
from cygrad.distributions.transforms import AffineTransform, ExpTransform
from cygrad.distributions.utils import _Parameter, broadcast_all

__all__ = ["Pareto"]


class Pareto(TransformedDistribution):
    """A power law from `scale` upwards, whose tail falls with the power `alpha`."""

    arg_constraints = {"alpha": constraints.positive, "scale": constraints.positive}
    _parts = ("base_dist", "transforms", "scale", "alpha")
    support = constraints.dependent_property(
        lambda self: constraints.greater_than_eq(self.scale), is_discrete=False, event_dim=0
    )
    mean = property(lambda self: self.scale * self.alpha / (self.alpha - 1).clamp_min(0))
    mode = property(lambda self: self.scale)
    variance = property(
        lambda self: self.mean.square() / (self.alpha * (self.alpha - 2).clamp_min(0))
    )

    def __init__(
        self, scale: _Parameter, alpha: _Parameter, validate_args: bool | None = None
    ) -> None:
        self.scale, self.alpha = broadcast_all(scale, alpha)
        steps = [ExpTransform(), AffineTransform(0, self.scale)]
        super().__init__(Exponential(self.alpha, validate_args=False), steps, validate_args)

    def log_prob(self, value: Tensor) -> Tensor:
        dtype, scale, alpha, x = widened(self.scale, self.alpha, self._checked(value))
        return ((alpha / x).log() - alpha * (x / scale).log()).to(dtype)

    def cdf(self, value: Tensor) -> Tensor:
        dtype, scale, alpha, x = widened(self.scale, self.alpha, value)
        return -(-alpha * (x / scale).log()).expm1().to(dtype)

    def entropy(self) -> Tensor:
        return 1 + self.alpha.reciprocal() + (self.scale / self.alpha).log()
