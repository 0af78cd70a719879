"""The Dirichlet distribution."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._gamma_draws import log_gamma_draws
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _power_term, _Shape

__all__ = ["Dirichlet"]


class Dirichlet(Distribution):
    """Shares that add up to 1, on average in proportion to the last dim of `concentration`."""

    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex
    has_rsample = True
    _parts = ("concentration",)
    mean = property(lambda self: self.concentration / self._total)
    variance = property(lambda self: self.mean * (1 - self.mean) / (self._total + 1))
    _total = property(lambda self: self.concentration.sum(-1, keepdim=True))

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if concentration.ndim < 1:
            raise ValueError("concentration must have at least one dim")
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    @property
    def mode(self) -> Tensor:
        """The likeliest shares. If no concentration reaches 1, the corner of the largest."""
        a = self.concentration
        excess = (a - 1).clamp_min(0)
        corner = cygrad.zeros_like(a).scatter(-1, a.argmax(-1, keepdim=True), 1)
        weights = cygrad.where((a < 1).all(-1, keepdim=True), corner, excess)
        return weights / weights.sum(-1, keepdim=True)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        logs = log_gamma_draws(self.concentration.expand(self._extended_shape(sample_shape)))
        limits = cygrad.finfo(logs.dtype)
        return logs.softmax(-1).clamp(limits.tiny, 1 - limits.eps / 2)

    def _log_normaliser(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def _mean_logs(self) -> Tensor:
        return self.concentration.digamma() - self._total.digamma()

    def log_prob(self, value: Tensor) -> Tensor:
        return (
            _power_term(self.concentration, self._checked(value)).sum(-1) - self._log_normaliser()
        )

    def entropy(self) -> Tensor:
        return self._log_normaliser() - ((self.concentration - 1) * self._mean_logs()).sum(-1)
