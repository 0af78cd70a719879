"""The Bernoulli distribution."""

import math

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._odds import Trials, one_of
from cygrad.distributions.utils import _Parameter, _Shape

__all__ = ["Bernoulli"]


class Bernoulli(Trials):
    """1 with the probability `probs`, or with the log-odds `logits`, and otherwise 0."""

    support = constraints.boolean
    has_enumerate_support = True
    _parts = ("probs", "logits")
    mean = property(lambda self: self.probs)
    variance = property(lambda self: self.probs * (1 - self.probs))
    mode = property(lambda self: self.probs.round().masked_fill(self.probs == 0.5, math.nan))

    def __init__(
        self,
        probs: _Parameter | None = None,
        logits: _Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, **one_of(probs=probs, logits=logits))

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        return cygrad.bernoulli(self.probs.expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value).to(self._param.dtype)
        return self._log_likelihood(value, 1 - value)

    def entropy(self) -> Tensor:
        return -self._log_likelihood(self.probs, 1 - self.probs)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._over_batch(self._param.new_tensor([0, 1]), expand)
