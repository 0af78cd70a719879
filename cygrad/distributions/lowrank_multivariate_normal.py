"""Normal vectors whose covariance is diagonal but for a part of low rank."""

import math
from typing import Any, Self

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._precise import widened
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.multivariate_normal import _batch_mv, _half_log_det
from cygrad.distributions.utils import _Shape, _standard_normal, lazy_property

__all__ = ["LowRankMultivariateNormal"]


class LowRankMultivariateNormal(Distribution):
    """The covariance is `cov_factor @ cov_factor.mT + diag(cov_diag)`, which is never formed."""

    arg_constraints = {
        "loc": constraints.real_vector,
        "cov_factor": constraints.independent(constraints.real, 2),
        "cov_diag": constraints.independent(constraints.positive, 1),
    }
    support = constraints.real_vector
    has_rsample = True
    _parts = ("loc", "cov_factor", "cov_diag")
    mean = mode = property(lambda self: self.loc)
    variance = property(lambda self: self.cov_factor.square().sum(-1) + self.cov_diag)

    def __init__(
        self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: bool | None = None
    ) -> None:
        event = loc.shape[-1:]
        if not event or cov_factor.shape[-2:-1] != event or cov_diag.shape[-1:] != event:
            shapes = [list(each.shape) for each in (loc, cov_factor, cov_diag)]
            raise ValueError(f"expected shapes that end in n, n by k and n, but got {shapes}")
        batch = cygrad.broadcast_shapes(loc.shape[:-1], cov_factor.shape[:-2], cov_diag.shape[:-1])
        self.loc, self.cov_diag = loc.expand(*batch, -1), cov_diag.expand(*batch, -1)
        self.cov_factor = cov_factor.expand(*batch, -1, -1)
        self._unbroadcasted_cov_factor, self._unbroadcasted_cov_diag = cov_factor, cov_diag
        super().__init__(batch, event, validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        new = super().expand(batch_shape, _instance)
        new._unbroadcasted_cov_factor = self._unbroadcasted_cov_factor
        new._unbroadcasted_cov_diag = self._unbroadcasted_cov_diag
        return new

    def _for_batch(self, matrix: Tensor) -> Tensor:
        return matrix.to(self.cov_diag.dtype).expand(*self.batch_shape, -1, -1)

    def _precise_parts(self) -> tuple[Tensor, Tensor]:
        """W and the diagonal of D in float64, where a small D does not vanish beside W W'."""
        return self._unbroadcasted_cov_factor.double(), self._unbroadcasted_cov_diag.double()

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        """The covariance in full."""
        return self.cov_factor @ self.cov_factor.mT + self.cov_diag.diag_embed()

    @lazy_property
    def scale_tril(self) -> Tensor:
        """The lower Cholesky factor of the covariance."""
        factor, diagonal = self._precise_parts()
        return self._for_batch(cygrad.linalg.cholesky(factor @ factor.mT + diagonal.diag_embed()))

    @lazy_property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        root, basis, _ = self._decomposition
        scaled = basis[..., : self._event_shape[0], :] / root.unsqueeze(-1)
        return self._for_batch(root.pow(-2).diag_embed() - scaled @ scaled.mT)

    @lazy_property
    def _decomposition(self) -> tuple[Tensor, Tensor, Tensor]:
        """D^1/2, the Q of Q R = [D^-1/2 W; I], and half the covariance's log-determinant."""
        factor, diagonal = self._precise_parts()
        root, rank = diagonal.sqrt(), factor.shape[-1]
        scaled = factor / root.unsqueeze(-1)
        identity = cygrad.eye(rank, dtype=root.dtype, device=root.device)
        stacked = cygrad.cat([scaled, identity.expand(*scaled.shape[:-2], -1, -1)], -2)
        basis, triangle = cygrad.linalg.qr(stacked)
        return root, basis, _half_log_det(triangle.abs()) + root.log().sum(-1)

    def _squared_lengths(self, rows: Tensor) -> Tensor:
        """x' C^-1 x for each row x, as a residual. Woodbury's difference would cancel."""
        (root, basis, _), size = self._decomposition, self._event_shape[0]
        whitened, top = rows / root.unsqueeze(-2), basis[..., :size, :]
        along = whitened @ top
        below = along @ basis[..., size:, :].mT
        return (whitened - along @ top.mT).square().sum(-1) + below.square().sum(-1)

    def _precision_diagonal(self) -> Tensor:
        root, basis, _ = self._decomposition
        return (1 - basis[..., : self._event_shape[0], :].square().sum(-1)) / root.square()

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        shape, options = self._extended_shape(sample_shape), (self.loc.dtype, self.loc.device)
        shared = _standard_normal((*shape[:-1], self.cov_factor.shape[-1]), *options)
        own = self.cov_diag.sqrt() * _standard_normal(shape, *options)
        return self.loc + _batch_mv(self.cov_factor, shared) + own

    def _log_normaliser(self) -> Tensor:
        return self._decomposition[2] + self._event_shape[0] / 2 * math.log(math.tau)

    def log_prob(self, value: Tensor) -> Tensor:
        dtype, loc, x = widened(self.loc, self._checked(value))
        distance = self._squared_lengths((x - loc).unsqueeze(-2)).squeeze(-1)
        return (-0.5 * distance - self._log_normaliser()).to(dtype)

    def entropy(self) -> Tensor:
        entropy = self._log_normaliser() + self._event_shape[0] / 2
        return entropy.to(self.cov_diag.dtype).expand(self.batch_shape)
