"""The LKJ distribution of correlation matrices, by their Cholesky factors."""

import math

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._gamma_draws import _standard_gamma
from cygrad.distributions._precise import log_rising, widened
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _Parameter, _Shape, _standard_normal, broadcast_all

__all__ = ["LKJCholesky"]


class LKJCholesky(Distribution):
    """Factors of `dim` by `dim` correlation matrices of density `det ** (concentration - 1)`."""

    arg_constraints = {"concentration": constraints.positive}
    support = constraints.corr_cholesky
    _parts = ("concentration", "dim")

    def __init__(
        self, dim: int, concentration: _Parameter = 1.0, validate_args: bool | None = None
    ) -> None:
        if dim < 2:
            raise ValueError(f"dim must be at least 2, but got {dim}")
        self.dim, [self.concentration] = dim, broadcast_all(concentration)
        super().__init__(self.concentration.shape, (dim, dim), validate_args)

    def _rows(self, eta: Tensor) -> tuple[Tensor, Tensor]:
        """Each row i, and the shape of the beta distribution of its squared diagonal element."""
        row = cygrad.arange(self.dim, dtype=eta.dtype, device=eta.device)
        return row, eta.unsqueeze(-1) + (self.dim - 1 - row) / 2

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        # Each row is a unit vector: normal draws and a chi draw, normalised together.
        shape = self._extended_shape(sample_shape)
        shapes = self._rows(self.concentration.detach())[1]
        diagonal = (2 * _standard_gamma(shapes.expand(shape[:-1]))).sqrt()
        rows = (
            _standard_normal(shape, diagonal.dtype, diagonal.device).tril(-1)
            + diagonal.diag_embed()
        )
        return rows / rows.norm(dim=-1, keepdim=True)

    def log_prob(self, value: Tensor) -> Tensor:
        diagonal = self._checked(value).diagonal(0, -2, -1)[..., 1:]
        dtype, eta, diagonal = widened(self.concentration.unsqueeze(-1), diagonal)
        row, shapes = (each[..., 1:] for each in self._rows(eta.squeeze(-1)))
        normaliser = row / 2 * math.log(math.pi) - log_rising(shapes, row / 2)
        return (2 * (shapes - 1) * diagonal.log() - normaliser).sum(-1).to(dtype)
