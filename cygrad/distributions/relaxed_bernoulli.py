"""A Bernoulli draw made continuous, so that it has a gradient."""

from typing import Any, Self

from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._odds import Trials, one_of
from cygrad.distributions.transformed_distribution import TransformedDistribution
from cygrad.distributions.transforms import SigmoidTransform
from cygrad.distributions.utils import _open_uniform, _Parameter, _Shape, _softplus

__all__ = ["LogitRelaxedBernoulli", "RelaxedBernoulli"]


class LogitRelaxedBernoulli(Trials):
    """The logit of a `RelaxedBernoulli` draw: logistic noise about `logits`, over `temperature`."""

    support = constraints.real
    has_rsample = True
    _parts = ("probs", "logits")

    def __init__(
        self,
        temperature: Tensor,
        probs: _Parameter | None = None,
        logits: _Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        self._take(validate_args, **one_of(probs=probs, logits=logits))

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        new = super().expand(batch_shape, _instance)
        new.temperature = self.temperature
        return new

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        noise = _open_uniform(self._extended_shape(sample_shape), self.logits).logit()
        return (self.logits + noise) / self.temperature

    def log_prob(self, value: Tensor) -> Tensor:
        noise = self._checked(value) * self.temperature - self.logits
        return self.temperature.log() - _softplus(noise) - _softplus(-noise)


class RelaxedBernoulli(TransformedDistribution):
    """A number in (0, 1) that nears a Bernoulli draw as `temperature` falls."""

    arg_constraints = Trials.arg_constraints
    support = constraints.unit_interval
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
        probs: _Parameter | None = None,
        logits: _Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = LogitRelaxedBernoulli(temperature, probs, logits, validate_args)
        super().__init__(base, SigmoidTransform(), validate_args)
