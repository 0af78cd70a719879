"""Normal vectors whose covariance is diagonal but for a part of low rank."""

import math

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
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
        super().__init__(batch, event, validate_args)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        """The covariance in full."""
        return self.cov_factor @ self.cov_factor.mT + self.cov_diag.diag_embed()

    @lazy_property
    def scale_tril(self) -> Tensor:
        """The lower Cholesky factor of the covariance."""
        return cygrad.linalg.cholesky(self.covariance_matrix)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        return self.cov_diag.reciprocal().diag_embed() - self._correction.mT @ self._correction

    @lazy_property
    def _inner_factor(self) -> Tensor:
        """The Cholesky factor of I + W' D^-1 W, which is all that Woodbury's identity inverts."""
        inner = self.cov_factor.mT @ (self.cov_factor / self.cov_diag.unsqueeze(-1))
        return cygrad.linalg.cholesky(
            inner + cygrad.eye(inner.shape[-1], dtype=inner.dtype, device=inner.device)
        )

    @lazy_property
    def _correction(self) -> Tensor:
        """The wide matrix C for which the precision is D^-1 - C' C."""
        scaled = self.cov_factor.mT / self.cov_diag.unsqueeze(-2)
        return cygrad.linalg.solve_triangular(self._inner_factor, scaled, upper=False)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        shape, options = self._extended_shape(sample_shape), (self.loc.dtype, self.loc.device)
        shared = _standard_normal((*shape[:-1], self.cov_factor.shape[-1]), *options)
        own = self.cov_diag.sqrt() * _standard_normal(shape, *options)
        return self.loc + _batch_mv(self.cov_factor, shared) + own

    def _log_normaliser(self) -> Tensor:
        return _half_log_det(self._inner_factor) + (math.tau * self.cov_diag).log().sum(-1) / 2

    def log_prob(self, value: Tensor) -> Tensor:
        offset = self._checked(value) - self.loc
        explained = _batch_mv(self._correction, offset).square().sum(-1)
        return (explained - (offset.square() / self.cov_diag).sum(-1)) / 2 - self._log_normaliser()

    def entropy(self) -> Tensor:
        return self._log_normaliser() + self.event_shape[0] / 2
