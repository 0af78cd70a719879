"""Mixtures of distributions of one family."""

from typing import Any

import cygrad
from cygrad import Size, Tensor
from cygrad.distributions import constraints
from cygrad.distributions.categorical import Categorical
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _Shape

__all__ = ["MixtureSameFamily"]


class _AnyComponent(constraints.Constraint):
    """The events that are in the support of some component."""

    is_discrete = property(lambda self: self.base_constraint.is_discrete)
    event_dim = property(lambda self: self.base_constraint.event_dim)

    def __init__(self, base_constraint: constraints.Constraint) -> None:
        self.base_constraint = base_constraint

    def check(self, value: Tensor) -> Tensor:
        return self.base_constraint.check(value.unsqueeze(-1 - self.event_dim)).any(-1)


class MixtureSameFamily(Distribution):
    """A draw from the component that a `Categorical` picks from the last batch dim."""

    arg_constraints: Any = {}
    _parts = ("_mixture_distribution", "_component_distribution")
    mixture_distribution = property(
        lambda self: self._mixture_distribution,
        doc="The parameter `mixture_distribution`, for the whole batch.",
    )
    component_distribution = property(
        lambda self: self._component_distribution,
        doc="The parameter `component_distribution`, for the whole batch.",
    )
    support = constraints.dependent_property(
        lambda self: _AnyComponent(self.component_distribution.support)
    )
    mean = property(lambda self: self._average(self.component_distribution.mean))

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        weights, parts = mixture_distribution, component_distribution
        if not (isinstance(weights, Categorical) and isinstance(parts, Distribution)):
            raise ValueError("a mixture takes a Categorical and a Distribution")
        pairs = zip(reversed(weights.batch_shape), reversed(parts.batch_shape[:-1]), strict=False)
        if parts.batch_shape[-1:] != weights.param_shape[-1:] or any(
            a != b and 1 not in (a, b) for a, b in pairs
        ):
            raise ValueError(
                f"weights of shape {list(weights.param_shape)} do not fit components of the batch "
                f"shape {list(parts.batch_shape)}"
            )
        batch = cygrad.broadcast_shapes(weights.batch_shape, parts.batch_shape[:-1])
        if batch != parts.batch_shape[:-1]:
            parts = parts.expand(batch + parts.batch_shape[-1:])
        self._mixture_distribution = (
            weights if weights.batch_shape == batch else weights.expand(batch)
        )
        self._component_distribution = parts
        super().__init__(batch, parts.event_shape, validate_args)

    def _beside_components(self, value: Tensor) -> Tensor:
        return value.unsqueeze(-1 - len(self.event_shape))

    def _average(self, values: Tensor) -> Tensor:
        probs = self.mixture_distribution.probs
        weights = probs.reshape(*probs.shape, *[1] * len(self.event_shape))
        return (weights * values).sum(-1 - len(self.event_shape))

    @property
    def variance(self) -> Tensor:
        """The variance within the components, and that between them."""
        parts = self.component_distribution
        return self._average(
            parts.variance + (parts.mean - self._beside_components(self.mean)).square()
        )

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        chosen, dim = self.mixture_distribution.sample(sample_shape), -1 - len(self.event_shape)
        drawn = self.component_distribution.sample(Size(sample_shape))
        return drawn.take_along_dim(chosen.reshape((*chosen.shape, *[1] * -dim)), dim).squeeze(dim)

    def log_prob(self, value: Tensor) -> Tensor:
        each = self.component_distribution.log_prob(self._beside_components(self._checked(value)))
        return (each + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def cdf(self, value: Tensor) -> Tensor:
        return self._average(self.component_distribution.cdf(self._beside_components(value)))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.mixture_distribution}, {self.component_distribution})"
