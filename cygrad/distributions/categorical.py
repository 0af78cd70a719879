"""The categorical distribution."""

import math

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._odds import Choices
from cygrad.distributions.utils import _Shape

__all__ = ["Categorical"]


class Categorical(Choices):
    """An index into the last dim of `probs` or `logits`, which need not be normalised."""

    has_enumerate_support = True
    _parts = ("probs", "logits", "_num_events")
    support = constraints.dependent_property(
        lambda self: constraints.integer_interval(0, self._num_events - 1),
        is_discrete=True,
        event_dim=0,
    )
    mean = variance = property(lambda self: self._param.new_full(self.batch_shape, math.nan))
    mode = property(lambda self: self._param.argmax(-1))

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._take_weights(probs, logits, validate_args, event=False)

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        return self._indices(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_prob_of(self._checked(value).long())

    def entropy(self) -> Tensor:
        return self._entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._over_batch(cygrad.arange(self._num_events, device=self._param.device), expand)
