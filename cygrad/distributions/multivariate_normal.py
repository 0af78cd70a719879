"""The normal distribution of vectors."""

import math
from typing import Any, Self

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._odds import one_of
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _Shape, _standard_normal, lazy_property

__all__ = ["MultivariateNormal"]


def _batch_mv(matrices: Tensor, vectors: Tensor) -> Tensor:
    return (vectors.unsqueeze(-2) @ matrices.mT).squeeze(-2)


def _batch_mahalanobis(factor: Tensor, vectors: Tensor) -> Tensor:
    """The squared lengths of `inverse(factor) @ vectors`."""
    batch = cygrad.broadcast_shapes(factor.shape[:-2], vectors.shape[:-1])
    # Vectors that share a matrix become its right-hand sides, so that it is not copied for each.
    own = batch[len(batch) - (factor.ndim - 2) :]
    shape = (math.prod(batch[: len(batch) - len(own)]), *own, vectors.shape[-1])
    columns = vectors.expand(*batch, -1).reshape(shape).movedim(0, -1)
    solved = cygrad.linalg.solve_triangular(factor, columns, upper=False)
    return solved.square().sum(-2).movedim(-1, 0).reshape(batch)


def _half_log_det(factor: Tensor) -> Tensor:
    return factor.diagonal(0, -2, -1).log().sum(-1)


def _factor_of(name: str, matrix: Tensor) -> Tensor:
    """The lower Cholesky factor of the covariance."""
    if name != "precision_matrix":
        return matrix if name == "scale_tril" else cygrad.linalg.cholesky(matrix)
    # Reversing rows and columns gives an upper U with U U' = precision, and the factor is U'^-1.
    upper = cygrad.linalg.cholesky(matrix.flip(-2, -1)).flip(-2, -1)
    identity = cygrad.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)
    return cygrad.linalg.solve_triangular(upper.mT, identity, upper=False)


class MultivariateNormal(Distribution):
    """Vectors about `loc`, given their covariance, its inverse or its lower Cholesky factor."""

    arg_constraints = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }
    support = constraints.real_vector
    has_rsample = True
    _parts = ("loc",)
    mean = mode = property(lambda self: self.loc)
    variance = property(
        lambda self: self._unbroadcasted_scale_tril.square().sum(-1).expand_as(self.loc)
    )

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        [(name, matrix)] = one_of(
            covariance_matrix=covariance_matrix,
            precision_matrix=precision_matrix,
            scale_tril=scale_tril,
        ).items()
        if loc.ndim < 1 or matrix.shape[-2:] != (loc.shape[-1],) * 2:
            raise ValueError(
                f"loc must hold vectors and {name} square matrices of their length, but they "
                f"have the shapes {list(loc.shape)} and {list(matrix.shape)}"
            )
        batch = cygrad.broadcast_shapes(loc.shape[:-1], matrix.shape[:-2])
        self.loc, vars(self)[name] = loc.expand(*batch, -1), matrix
        super().__init__(batch, loc.shape[-1:], validate_args)
        vars(self)[name] = self._for_batch(matrix)
        self._unbroadcasted_scale_tril = _factor_of(name, matrix)

    def _for_batch(self, matrix: Tensor) -> Tensor:
        return matrix.expand(*self.batch_shape, -1, -1)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        new = super().expand(batch_shape, _instance)
        new._unbroadcasted_scale_tril = self._unbroadcasted_scale_tril
        return new

    @lazy_property
    def scale_tril(self) -> Tensor:
        """The lower Cholesky factor of the covariance."""
        return self._for_batch(self._unbroadcasted_scale_tril)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        """The covariance."""
        return self._for_batch(self._unbroadcasted_scale_tril @ self._unbroadcasted_scale_tril.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        return self._for_batch(cygrad.cholesky_inverse(self._unbroadcasted_scale_tril))

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        z = _standard_normal(self._extended_shape(sample_shape), self.loc.dtype, self.loc.device)
        return self.loc + _batch_mv(self._unbroadcasted_scale_tril, z)

    def _log_normaliser(self) -> Tensor:
        return _half_log_det(self._unbroadcasted_scale_tril) + self._event_shape[0] / 2 * math.log(
            math.tau
        )

    def log_prob(self, value: Tensor) -> Tensor:
        distance = _batch_mahalanobis(
            self._unbroadcasted_scale_tril, self._checked(value) - self.loc
        )
        return -0.5 * distance - self._log_normaliser()

    def entropy(self) -> Tensor:
        return (self._log_normaliser() + self._event_shape[0] / 2).expand(self.batch_shape)
