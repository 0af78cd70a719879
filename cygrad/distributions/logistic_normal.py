"""The logistic normal distribution."""

from cygrad.distributions import constraints
from cygrad.distributions.normal import Normal
from cygrad.distributions.transformed_distribution import TransformedDistribution
from cygrad.distributions.transforms import StickBreakingTransform
from cygrad.distributions.utils import _Parameter

__all__ = ["LogisticNormal"]


class LogisticNormal(TransformedDistribution):
    """n + 1 shares, which `StickBreakingTransform` makes of n normal draws."""

    arg_constraints = Normal.arg_constraints
    support = constraints.simplex
    _parts = ("base_dist", "transforms")
    loc = property(lambda self: self.base_dist.base_dist.loc, doc="The normal draws' means.")
    scale = property(lambda self: self.base_dist.base_dist.scale, doc="Their deviations.")

    def __init__(
        self, loc: _Parameter, scale: _Parameter, validate_args: bool | None = None
    ) -> None:
        base = Normal(loc, scale, validate_args)
        super().__init__(
            base if base.batch_shape else base.expand((1,)), StickBreakingTransform(), validate_args
        )
