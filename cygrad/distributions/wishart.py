"""The Wishart distribution."""

import math

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._checks import fails
from cygrad.distributions._gamma_draws import _standard_gamma
from cygrad.distributions._odds import one_of
from cygrad.distributions._precise import gamma_entropy, widened
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.multivariate_normal import MultivariateNormal, _factor_of, _half_log_det
from cygrad.distributions.utils import _Parameter, _Shape, _standard_normal

__all__ = ["Wishart"]


class Wishart(Distribution):
    """The sum of `df` outer products of normal vectors, given as for `MultivariateNormal`."""

    support = constraints.positive_definite
    has_rsample = True
    _parts = ("df", "_vectors", "_given")
    arg_constraints = {"df": constraints.positive}
    scale_tril = property(lambda self: self._vectors.scale_tril, doc="The covariance's factor.")
    covariance_matrix = property(
        lambda self: self._vectors.covariance_matrix, doc="That of the vectors."
    )
    precision_matrix = property(
        lambda self: self._vectors.precision_matrix, doc="The covariance's inverse."
    )
    mean = property(lambda self: self.df[..., None, None] * self.covariance_matrix)

    def __init__(
        self,
        df: _Parameter,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = one_of(
            covariance_matrix=covariance_matrix,
            precision_matrix=precision_matrix,
            scale_tril=scale_tril,
        )
        [self._given] = given.items()
        matrix = self._given[1]
        df = cygrad.as_tensor(df, matrix.dtype, matrix.device)
        batch, event = cygrad.broadcast_shapes(df.shape, matrix.shape[:-2]), matrix.shape[-2:]
        zeros = matrix.new_zeros((*batch, *event[-1:]))
        self._vectors = MultivariateNormal(zeros, **given, validate_args=validate_args)
        self.df = df.expand(batch)
        super().__init__(batch, event, validate_args)
        if fails(~(df <= event[0] - 1)):
            raise ValueError(f"df must be above {event[0] - 1} for this size, but got {df}")

    @property
    def mode(self) -> Tensor:
        """The likeliest matrix, or NaN where the density has no peak."""
        excess = self.df - self.event_shape[0] - 1
        return excess.masked_fill(excess <= 0, math.nan)[..., None, None] * self.covariance_matrix

    @property
    def variance(self) -> Tensor:
        """The variance of each element."""
        diagonal = self._vectors.variance
        products = diagonal.unsqueeze(-1) * diagonal.unsqueeze(-2)
        return self.df[..., None, None] * (self.covariance_matrix.square() + products)

    def _shapes(self, df: Tensor) -> Tensor:
        """Those of the gamma draws on the diagonal of Bartlett's triangular factor."""
        row = cygrad.arange(self.event_shape[0], dtype=df.dtype, device=df.device)
        return (df.unsqueeze(-1) - row) / 2

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        diagonal = (2 * _standard_gamma(self._shapes(self.df).expand(shape[:-1]))).sqrt()
        below = _standard_normal(shape, self.df.dtype, self.df.device).tril(-1)
        factor = self.scale_tril @ (below + diagonal.diag_embed())
        return factor @ factor.mT

    def _precise_factor(self) -> Tensor:
        """`scale_tril` in float64, since `df` multiplies its rounding errors."""
        name, matrix = self._given
        return _factor_of(name, matrix.double())

    def log_prob(self, value: Tensor) -> Tensor:
        dtype, df, x = widened(self.df, self._checked(value))
        factor, size = self._precise_factor(), self.event_shape[0]
        trace = (cygrad.cholesky_inverse(factor) * x).sum((-2, -1))
        gamma = self._shapes(df).lgamma().sum(-1) + size * (size - 1) / 4 * math.log(math.pi)
        normaliser = df * (size * math.log(2) / 2 + _half_log_det(factor)) + gamma
        return (((df - size - 1) * cygrad.linalg.slogdet(x)[1] - trace) / 2 - normaliser).to(dtype)

    def entropy(self) -> Tensor:
        (dtype, df), size = widened(self.df), self.event_shape[0]
        shapes = self._shapes(df)
        stretch = cygrad.arange(size - 1, -1, -1, dtype=df.dtype, device=df.device) / 2
        gammas = (gamma_entropy(shapes) + stretch * shapes.digamma()).sum(-1)
        normals = size * (size - 1) / 4 * (1 + math.log(math.pi))
        scale = (size + 1) * (_half_log_det(self._precise_factor()) + size * math.log(2) / 2)
        return (gammas + normals + scale).to(dtype)
