"""The binomial distribution."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._odds import Trials, one_of
from cygrad.distributions.utils import _log_beta, _Parameter, _Shape, _times_log

__all__ = ["Binomial"]


class Binomial(Trials):
    """The number of successes in `total_count` trials."""

    total_count: Tensor
    arg_constraints = {"total_count": constraints.nonnegative_integer, **Trials.arg_constraints}
    has_enumerate_support = True
    _parts = ("total_count", "probs", "logits")
    support = constraints.dependent_property(
        lambda self: constraints.integer_interval(0, self.total_count),
        is_discrete=True,
        event_dim=0,
    )
    mean = property(lambda self: self.total_count * self.probs)
    variance = property(lambda self: self.mean * (1 - self.probs))
    mode = property(lambda self: (self.mean + self.probs).floor().minimum(self.total_count))

    def __init__(
        self,
        total_count: _Parameter = 1,
        probs: _Parameter | None = None,
        logits: _Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, **one_of(probs=probs, logits=logits), total_count=total_count)
        self.total_count = self.total_count.to(self._param.dtype)

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return cygrad.binomial(self.total_count.expand(shape), self.probs.expand(shape))

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value).to(self._param.dtype)
        failures = self.total_count - value
        ways = -_log_beta(value + 1, failures + 1) - self.total_count.log1p()
        return ways + self._log_likelihood(value, failures)

    def entropy(self) -> Tensor:
        logs = self.log_prob(self.enumerate_support(expand=False))
        return -_times_log(logs.exp(), logs).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        count = self.total_count.max()
        if (self.total_count != count).any():
            raise NotImplementedError("the support differs within the batch, as total_count does")
        values = cygrad.arange(int(count) + 1, dtype=count.dtype, device=count.device)
        return self._over_batch(values, expand)
