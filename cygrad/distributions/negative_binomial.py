"""The negative binomial distribution."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._gamma_draws import _standard_gamma
from cygrad.distributions._odds import Trials, one_of
from cygrad.distributions.utils import _Parameter, _Shape

__all__ = ["NegativeBinomial"]


class NegativeBinomial(Trials):
    """The number of successes before `total_count` failures, which need not be an integer."""

    total_count: Tensor
    arg_constraints = {
        "total_count": constraints.nonnegative,
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer
    _parts = ("total_count", "probs", "logits")
    mean = property(lambda self: self.total_count * self.logits.exp())
    variance = property(lambda self: self.mean * (1 + self.logits.exp()))
    mode = property(lambda self: ((self.total_count - 1) * self.logits.exp()).floor().clamp_min(0))

    def __init__(
        self,
        total_count: _Parameter,
        probs: _Parameter | None = None,
        logits: _Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, **one_of(probs=probs, logits=logits), total_count=total_count)
        self.total_count = self.total_count.to(self._param.dtype)

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        counts = self.total_count.detach().expand(self._extended_shape(sample_shape))
        return cygrad.poisson(_standard_gamma(counts) * self.logits.exp())

    def log_prob(self, value: Tensor) -> Tensor:
        value, count = self._checked(value).to(self._param.dtype), self.total_count
        safe = count.masked_fill(count + value == 0, 1)  # No trials can happen in one way.
        ways = (safe + value).lgamma() - safe.lgamma() - (value + 1).lgamma()
        return ways + self._log_likelihood(value, count)
