"""The multinomial distribution."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._odds import Choices
from cygrad.distributions._precise import log_gamma_density, safe_log
from cygrad.distributions.binomial import Binomial
from cygrad.distributions.utils import _Shape, _times_log

__all__ = ["Multinomial"]

_FEW = 1024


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
        if self.total_count > _FEW + self._num_events:
            return self._sample_by_halves(sample_shape)
        chosen = self._indices((self.total_count, *sample_shape)).movedim(0, -1)
        counts = chosen.new_zeros(self._extended_shape(sample_shape))
        return counts.scatter_add(-1, chosen, cygrad.ones_like(chosen)).to(self._param.dtype)

    def _sample_by_halves(self, sample_shape: _Shape) -> Tensor:
        """Deal the count between halves of the categories, then quarters, and so on."""
        shares = self._shares()[0].detach()
        padding = (1 << (self._num_events - 1).bit_length()) - self._num_events
        shares = cygrad.cat([shares, shares.new_zeros((*self.batch_shape, padding))], -1)
        counts = shares.new_full((*sample_shape, *self.batch_shape, 1), float(self.total_count))
        while (parts := counts.shape[-1]) < shares.shape[-1]:
            halves = shares.unflatten(-1, (parts, 2, shares.shape[-1] // parts // 2)).sum(-1)
            chance = (halves[..., 0] / halves.sum(-1)).nan_to_num(0)
            first = cygrad.binomial(counts, chance.expand(counts.shape))
            counts = cygrad.stack([first, counts - first], -1).flatten(-2)
        return counts[..., : self._num_events].to(self._param.dtype).contiguous()

    def _shares(self) -> tuple[Tensor, Tensor]:
        """The probabilities and their logarithms, normalised again in float64."""
        given = self._param.double()
        if self._is_given_by_logits:
            return given.softmax(-1), given.log_softmax(-1)
        return (shares := given / given.sum(-1, keepdim=True)), safe_log(shares)

    def _log_poisson(self, counts: Tensor, expected: Tensor) -> Tensor:
        """The counts are independent Poisson draws, given their sum."""
        shares, logs = self._shares()
        return log_gamma_density(counts + 1, expected * shares, expected.log() + logs)

    def log_prob(self, value: Tensor) -> Tensor:
        counts = self._checked(value).double()
        scale = counts.sum(-1) + 1
        parts = self._log_poisson(counts, scale.unsqueeze(-1)).sum(-1)
        return (parts - log_gamma_density(scale, scale)).to(self._param.dtype)

    def entropy(self) -> Tensor:
        each = Binomial(self.total_count, self._shares()[0], validate_args=False)
        counts, _, weights = each._outcomes()
        scale = counts.new_full((), self.total_count + 1.0)
        parts = _times_log(weights, self._log_poisson(counts, scale)).sum((0, -1))
        return (log_gamma_density(scale, scale) - parts).to(self._param.dtype)
