"""The Dirichlet distribution."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._gamma_draws import log_gamma_draws
from cygrad.distributions._precise import gamma_entropy, log_gamma_density, widened
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _Shape

__all__ = ["Dirichlet"]


class Dirichlet(Distribution):
    """Shares that add up to 1, on average in proportion to the last dim of `concentration`."""

    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex
    has_rsample = True
    _parts = ("concentration",)
    mean = property(lambda self: self.concentration / self._total)
    _total = property(lambda self: self.concentration.sum(-1, keepdim=True))

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if concentration.ndim < 1:
            raise ValueError("concentration must have at least one dim")
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    @property
    def variance(self) -> Tensor:
        """The variance of each share."""
        dtype, a = widened(self.concentration)
        total = a.sum(-1, keepdim=True)
        return (a * (total - a) / (total.square() * (total + 1))).to(dtype)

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

    def log_prob(self, value: Tensor) -> Tensor:
        dtype, a, x = widened(self.concentration, self._checked(value))
        # Gamma draws, given their sum. The last term is 0 on the simplex.
        total = a.sum(-1)
        parts = log_gamma_density(a, total.unsqueeze(-1) * x).sum(-1)
        whole = log_gamma_density(total, total) - (a.shape[-1] - 1) * total.log()
        return (parts - whole + total * (x.sum(-1) - 1)).to(dtype)

    def entropy(self) -> Tensor:
        dtype, a = widened(self.concentration)
        total = a.sum(-1)
        whole = gamma_entropy(total) + (a.shape[-1] - 1) * total.digamma()
        return (gamma_entropy(a).sum(-1) - whole).to(dtype)
