"""The log-normal distribution."""

from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions.normal import Normal
from cygrad.distributions.transformed_distribution import TransformedDistribution
from cygrad.distributions.transforms import ExpTransform
from cygrad.distributions.utils import _Parameter

__all__ = ["LogNormal"]


class LogNormal(TransformedDistribution):
    """The exponential of a normal draw with the mean `loc` and the standard deviation `scale`."""

    arg_constraints = Normal.arg_constraints
    support = constraints.positive
    _parts = ("base_dist", "transforms")
    loc = property(lambda self: self.base_dist.loc, doc="The parameter `loc`, for the whole batch.")
    scale = property(
        lambda self: self.base_dist.scale, doc="The parameter `scale`, for the whole batch."
    )
    mean = property(lambda self: (self.loc + self.scale.square() / 2).exp())
    mode = property(lambda self: (self.loc - self.scale.square()).exp())
    variance = property(lambda self: self.scale.square().expm1() * self.mean.square())

    def __init__(
        self, loc: _Parameter, scale: _Parameter, validate_args: bool | None = None
    ) -> None:
        super().__init__(Normal(loc, scale, validate_args), ExpTransform(), validate_args)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.loc
