"""A one-hot draw made continuous, so that it has a gradient."""

import math
from typing import Any, Self

from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._odds import Choices
from cygrad.distributions.transformed_distribution import TransformedDistribution
from cygrad.distributions.transforms import ExpTransform
from cygrad.distributions.utils import _Shape

__all__ = ["ExpRelaxedCategorical", "RelaxedOneHotCategorical"]


class ExpRelaxedCategorical(Choices):
    """The logarithm of a `RelaxedOneHotCategorical` draw."""

    support = constraints.real_vector
    has_rsample = True
    _parts = ("probs", "logits", "_num_events")

    def __init__(
        self,
        temperature: Tensor,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        self._take_weights(probs, logits, validate_args, event=True)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        new = super().expand(batch_shape, _instance)
        new.temperature = self.temperature
        return new

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        waits = self.logits.new_empty(self._extended_shape(sample_shape)).exponential_()
        return ((self.logits - waits.log()) / self.temperature).log_softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        terms = (self.logits - self._checked(value) * self.temperature).log_softmax(-1)
        count = self._num_events
        return terms.sum(-1) + (count - 1) * self.temperature.log() + math.lgamma(count)


class RelaxedOneHotCategorical(TransformedDistribution):
    """Shares that near a one-hot draw as `temperature` falls: the softmax of Gumbel draws."""

    arg_constraints = Choices.arg_constraints
    support = constraints.simplex
    _parts = ("base_dist", "transforms")
    temperature = property(
        lambda self: self.base_dist.temperature, doc="The parameter `temperature`."
    )
    probs = property(
        lambda self: self.base_dist.probs, doc="The parameter `probs`, for the whole batch."
    )
    logits = property(
        lambda self: self.base_dist.logits, doc="The parameter `logits`, for the whole batch."
    )

    def __init__(
        self,
        temperature: Tensor,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = ExpRelaxedCategorical(temperature, probs, logits, validate_args)
        super().__init__(base, ExpTransform(), validate_args)
