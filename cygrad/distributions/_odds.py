"""The base of the families that are given by either probabilities or logits."""

import math
from typing import Any, Self

import cygrad
from cygrad import Size, Tensor
from cygrad.distributions import constraints
from cygrad.distributions._precise import safe_log
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import (
    _Shape,
    _softplus,
    _times_log,
    lazy_property,
    logits_to_probs,
    probs_to_logits,
)


def one_of(**choices: Any) -> dict[str, Any]:
    """The one keyword that is not None."""
    given = {name: value for name, value in choices.items() if value is not None}
    if len(given) != 1:
        raise ValueError(f"exactly one of {' and '.join(choices)} must be given")
    return given


def shares_of(x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """x and 1 - x, and their logarithms."""
    is_whole = x == 1
    log_rest = (-x.masked_fill(is_whole, 0)).log1p().masked_fill(is_whole, -math.inf)
    return x, 1 - x, safe_log(x), log_rest


class Trials(Distribution):
    """Built on trials that succeed or fail."""

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    _is_binary = True
    _is_given_by_logits = False

    def _take(self, validate_args: bool | None, **parameters: Any) -> None:
        self._is_given_by_logits = "logits" in parameters
        super()._take(validate_args, **parameters)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        new = super().expand(batch_shape, _instance)
        new._is_given_by_logits = self._is_given_by_logits
        return new

    @lazy_property
    def probs(self) -> Any:
        """The probabilities."""
        return logits_to_probs(self.logits, self._is_binary)

    @lazy_property
    def logits(self) -> Any:
        """The log-odds of a success, or the log-probabilities of the categories."""
        return probs_to_logits(self.probs, self._is_binary)

    @property
    def _param(self) -> Tensor:
        return self.logits if self._is_given_by_logits else self.probs

    @property
    def param_shape(self) -> Size:
        """The shape of the probabilities."""
        return self._param.shape

    def _chances(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Those of a success and a failure, then their logarithms: in float64, and not clamped."""
        given = self._param.double()
        if self._is_given_by_logits:
            return given.sigmoid(), (-given).sigmoid(), -_softplus(-given), -_softplus(given)
        return shares_of(given)

    def _log_likelihood(self, successes: Tensor, failures: Tensor) -> Tensor:
        losses = _softplus(-self.logits), _softplus(self.logits)
        return -_times_log(successes, losses[0]) - _times_log(failures, losses[1])


class Choices(Trials):
    """Built on a choice among the categories in the last dim."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    _is_binary = False

    def _take_weights(
        self, probs: Any, logits: Any, validate_args: bool | None, event: bool
    ) -> None:
        [(name, weights)] = one_of(probs=probs, logits=logits).items()
        if not isinstance(weights, Tensor) or weights.ndim < 1:
            raise ValueError(f"{name} must be a tensor with at least one dim")
        if logits is None:
            vars(self)[name] = weights / weights.sum(-1, keepdim=True)
        else:
            vars(self)[name] = weights - weights.logsumexp(-1, keepdim=True)
        self._num_events, self._is_given_by_logits = weights.shape[-1], logits is not None
        event_shape = weights.shape[-1:] if event else ()
        Distribution.__init__(self, weights.shape[:-1], event_shape, validate_args)

    def _indices(self, sample_shape: _Shape) -> Tensor:
        rows, count = self.probs.reshape(-1, self._num_events), math.prod(sample_shape)
        shape = (*sample_shape, *self.batch_shape)
        if 0 in shape:
            return rows.new_empty(shape, dtype=cygrad.int64)
        return cygrad.multinomial(rows, count, replacement=True).T.reshape(shape)

    def _log_prob_of(self, indices: Tensor) -> Tensor:
        logits = self.logits
        if indices.shape != self._batch_shape:
            shape = cygrad.broadcast_shapes(indices.shape, self._batch_shape)
            indices, logits = indices.expand(shape), logits.expand(*shape, -1)
        return logits.gather(-1, indices.unsqueeze(-1)).squeeze(-1)

    def _entropy(self) -> Tensor:
        return -_times_log(self.probs, self.logits).sum(-1)
