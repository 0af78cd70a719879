"""The chi-squared distribution."""

from cygrad.distributions import constraints
from cygrad.distributions.gamma import Gamma
from cygrad.distributions.utils import _Parameter

__all__ = ["Chi2"]


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal draws."""

    arg_constraints = {"df": constraints.positive}
    _parts = ("concentration", "rate")
    df = property(
        lambda self: 2 * self.concentration, doc="The parameter `df`, for the whole batch."
    )

    def __init__(self, df: _Parameter, validate_args: bool | None = None) -> None:
        super().__init__(df / 2, 0.5, validate_args)
