"""The multinomial distribution."""

import math

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._odds import Choices
from cygrad.distributions.binomial import Binomial
from cygrad.distributions.utils import _Shape, _times_log

__all__ = ["Multinomial"]


class Multinomial(Choices):
    """How often each category comes up in `total_count` choices."""

    _parts = ("probs", "logits", "_num_events", "total_count")
    support = constraints.dependent_property(
        lambda self: constraints.multinomial(self.total_count), is_discrete=True, event_dim=1
    )
    mean = property(lambda self: self.total_count * self.probs)
    variance = property(lambda self: self.mean * (1 - self.probs))

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError("total_count must be one integer for the whole batch")
        self.total_count = total_count
        self._take_weights(probs, logits, validate_args, event=True)

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        chosen = self._indices((self.total_count, *sample_shape)).movedim(0, -1)
        counts = chosen.new_zeros(self._extended_shape(sample_shape))
        return counts.scatter_add(-1, chosen, cygrad.ones_like(chosen)).to(self._param.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value).to(self._param.dtype)
        ways = (value.sum(-1) + 1).lgamma() - (value + 1).lgamma().sum(-1)
        return ways + _times_log(value, self.logits).sum(-1)

    def entropy(self) -> Tensor:
        each = Binomial(self.total_count, self.probs, validate_args=False)
        counts = each.enumerate_support(expand=False)
        factorials = (each.log_prob(counts).exp() * (counts + 1).lgamma()).sum((0, -1))
        return self.total_count * self._entropy() + factorials - math.lgamma(self.total_count + 1)
