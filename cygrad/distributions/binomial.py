"""The binomial distribution."""

import math

import cygrad
from cygrad import Tensor
from cygrad._ops.checks import anywhere
from cygrad.distributions import constraints
from cygrad.distributions._odds import Trials, one_of
from cygrad.distributions._precise import log_beta_density
from cygrad.distributions.utils import _Parameter, _Shape, _times_log

__all__ = ["Binomial"]

_NODES, _NODES_IN_DEVIATION = 128, 5


def _log_mass(successes: Tensor, failures: Tensor, *chances: Tensor) -> Tensor:
    return log_beta_density(successes + 1, failures + 1, *chances) - (successes + failures).log1p()


class Binomial(Trials):
    """The number of successes in `total_count` trials."""

    total_count: Tensor
    arg_constraints = {"total_count": constraints.nonnegative_integer, **Trials.arg_constraints}
    has_enumerate_support = True
    _parts = ("total_count", "_exact_count", "probs", "logits")
    support = constraints.dependent_property(
        lambda self: constraints.integer_interval(0, self.total_count),
        is_discrete=True,
        event_dim=0,
    )
    mean = property(lambda self: self.total_count * self.probs)
    variance = property(lambda self: self.mean * self._chances()[1].to(self._param.dtype))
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
        # float32 counts only to 2 ** 24.
        self._exact_count = cygrad.as_tensor(total_count, cygrad.float64, self._param.device)
        self._exact_count = self._exact_count.expand(self.batch_shape)

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return cygrad.binomial(self.total_count.expand(shape), self.probs.expand(shape))

    def log_prob(self, value: Tensor) -> Tensor:
        successes, count = self._checked(value).double(), self._exact_count
        if value.is_floating_point() and value.dtype is not cygrad.float64:
            # A draw of all successes has been rounded as the count has.
            count = count + (successes - count).detach() * (value == count.to(value.dtype))
        return _log_mass(successes, count - successes, *self._chances()).to(self._param.dtype)

    def _outcomes(self) -> tuple[Tensor, Tensor, Tensor]:
        """Numbers of successes along a new first dim, their log-probabilities, and weights.

        A wide bell is so smooth that a few nodes in each deviation give its means exactly.
        """
        count, chances = self._exact_count, self._chances()
        p, q = (each.detach() for each in chances[:2])
        stride = ((count.detach() * p * q).sqrt() / _NODES_IN_DEVIATION).ceil().clamp_min(1)
        first = (count.detach() * p.minimum(q) - _NODES // 2 * stride).floor().clamp_min(0)
        length = next((n for n in (4, 16, 64) if not anywhere(count >= n)), _NODES)
        nodes = cygrad.arange(length, dtype=count.dtype, device=count.device)
        rare = first + stride * self._over_batch(nodes, expand=False)
        is_possible, rare = rare <= count, rare.minimum(count.detach())
        successes, failures = rare.where(p < q, count - rare), (count - rare).where(p < q, rare)
        logs = _log_mass(successes, failures, *chances)
        return successes, logs, logs.masked_fill(~is_possible, -math.inf).softmax(0)

    def entropy(self) -> Tensor:
        _, logs, weights = self._outcomes()
        return -_times_log(weights, logs).sum(0).to(self._param.dtype)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        count = self.total_count.max()
        if (self.total_count != count).any():
            raise NotImplementedError("the support differs within the batch, as total_count does")
        values = cygrad.arange(int(count) + 1, dtype=count.dtype, device=count.device)
        return self._over_batch(values, expand)
