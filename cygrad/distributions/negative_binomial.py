"""The negative binomial distribution."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._gamma_draws import _standard_gamma
from cygrad.distributions._odds import Trials, one_of
from cygrad.distributions._precise import log_beta_density, safe_log, widened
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
    mean = property(lambda self: self.total_count * self._odds)
    variance = property(lambda self: self.mean * (1 + self._odds))
    mode = property(lambda self: ((self.total_count - 1) * self._odds).floor().clamp_min(0))

    def __init__(
        self,
        total_count: _Parameter,
        probs: _Parameter | None = None,
        logits: _Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, **one_of(probs=probs, logits=logits), total_count=total_count)
        self.total_count = self.total_count.to(self._param.dtype)

    @property
    def _odds(self) -> Tensor:
        return self.logits.exp() if self._is_given_by_logits else self.probs / (1 - self.probs)

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        counts = self.total_count.detach().expand(self._extended_shape(sample_shape))
        return cygrad.poisson(_standard_gamma(counts) * self._odds)

    def log_prob(self, value: Tensor) -> Tensor:
        count, successes = widened(self.total_count, self._checked(value))[1:]
        trials = count + successes
        # As a binomial whose last trial fails. No trials can happen in one way.
        last = safe_log((count / trials.masked_fill(trials == 0, 1)).masked_fill(trials == 0, 1))
        logs = log_beta_density(successes + 1, count + 1, *self._chances()) - trials.log1p()
        return (logs + last).to(self._param.dtype)
