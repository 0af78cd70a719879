"""The absolute value of a draw that is symmetric about zero."""

import math

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions.transformed_distribution import TransformedDistribution


class Folded(TransformedDistribution):
    """Twice the density of `base_dist`, from zero upwards."""

    arg_constraints = {"scale": constraints.positive}
    support = constraints.nonnegative
    scale = property(
        lambda self: self.base_dist.scale, doc="The parameter `scale`, for the whole batch."
    )
    mode = property(lambda self: cygrad.zeros_like(self.scale))

    def log_prob(self, value: Tensor) -> Tensor:
        doubled = self.base_dist.log_prob(self._checked(value)) + math.log(2)
        return doubled.masked_fill(value < 0, -math.inf)

    def icdf(self, value: Tensor) -> Tensor:
        return self.base_dist.icdf(0.5 + 0.5 * value)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)
