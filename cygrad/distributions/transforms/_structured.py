"""Transforms of whole vectors and matrices."""

import math
from typing import Any

import cygrad
from cygrad import Size, Tensor
from cygrad.distributions import constraints
from cygrad.distributions.transforms._base import Comparable
from cygrad.distributions.utils import _Shape, _softplus, tril_matrix_to_vec, vec_to_tril_matrix


def _sums_before(x: Tensor) -> Tensor:
    """For each place in the last dim, the sum of the earlier elements."""
    return cygrad.cat([x.new_zeros((*x.shape[:-1], 1)), x.cumsum(-1)], -1)[..., :-1]


def _sums_after(x: Tensor) -> Tensor:
    return _sums_before(x.flip(-1)).flip(-1)


def _last(shape: _Shape) -> int:
    if not shape:
        raise ValueError("this transform needs at least one dim")
    return shape[-1]


class ReshapeTransform(Comparable):
    """Gives events of `in_shape` the shape `out_shape`."""

    bijective = True
    _settings = ("in_shape", "out_shape")

    def __init__(self, in_shape: _Shape, out_shape: _Shape, cache_size: int = 0) -> None:
        if math.prod(in_shape) != math.prod(out_shape):
            raise ValueError(f"{list(in_shape)} and {list(out_shape)} differ in their elements")
        super().__init__(cache_size)
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)
        self.domain = constraints.independent(constraints.real, len(in_shape))
        self.codomain = constraints.independent(constraints.real, len(out_shape))

    @staticmethod
    def _batch(shape: _Shape, event: Size) -> Size:
        cut = len(shape) - len(event)
        if cut < 0 or tuple(shape[cut:]) != event:
            raise ValueError(f"expected a shape that ends in {list(event)}, not {list(shape)}")
        return Size(shape[:cut])

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape(self.forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self.inverse_shape(y.shape))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(self._batch(x.shape, self.in_shape))

    def forward_shape(self, shape: Any) -> Any:
        return self._batch(shape, self.in_shape) + self.out_shape

    def inverse_shape(self, shape: Any) -> Any:
        return self._batch(shape, self.out_shape) + self.in_shape


class SoftmaxTransform(Comparable):
    """From vectors onto the simplex. It is not one to one, so it suits optimising only."""

    domain, codomain = constraints.real_vector, constraints.simplex

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()


class StickBreakingTransform(Comparable):
    """From n numbers to n + 1 shares: each says how much of the rest to take. 0 shares evenly."""

    domain, codomain = constraints.real_vector, constraints.simplex
    bijective = True

    @staticmethod
    def _even_odds(x: Tensor) -> Tensor:
        return -cygrad.arange(x.shape[-1], 0, -1, dtype=x.dtype, device=x.device).log()

    def _logs(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The logarithms of each share, and of the fraction of the rest that each leaves."""
        odds = x + self._even_odds(x)
        left = -_softplus(odds)
        shares = _sums_before(left) - _softplus(-odds)
        return cygrad.cat([shares, left.sum(-1, keepdim=True)], -1), left

    def _call(self, x: Tensor) -> Tensor:
        return self._logs(x)[0].softmax(-1)  # Unlike exp(), it leaves no rounding in the sum.

    def _inverse(self, y: Tensor) -> Tensor:
        shares, tiny = y[..., :-1], cygrad.finfo(y.dtype).tiny
        rest = _sums_after(y)[..., :-1].clamp_min(tiny)
        return shares.log() - rest.log() - self._even_odds(shares)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        shares, left = self._logs(x)
        return (shares[..., :-1] + left).sum(-1)

    def forward_shape(self, shape: Any) -> Any:
        return Size((*shape[:-1], _last(shape) + 1))

    def inverse_shape(self, shape: Any) -> Any:
        return Size((*shape[:-1], _last(shape) - 1))


class LowerCholeskyTransform(Comparable):
    """Keeps a matrix's lower triangle, and takes the exponential of its diagonal."""

    domain: Any = constraints.independent(constraints.real, 2)
    codomain: Any = constraints.lower_cholesky

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + x.diagonal(0, -2, -1).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + y.diagonal(0, -2, -1).log().diag_embed()


class PositiveDefiniteTransform(LowerCholeskyTransform):
    """The matrix whose Cholesky factor `LowerCholeskyTransform` gives."""

    codomain = constraints.positive_definite

    def _call(self, x: Tensor) -> Tensor:
        factor = super()._call(x)
        return factor @ factor.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return super()._inverse(cygrad.linalg.cholesky(y))


class CorrCholeskyTransform(Comparable):
    """From n (n - 1) / 2 numbers to the Cholesky factor of an n by n correlation matrix.

    The tanh of each number is the signed fraction that it takes of its row's remaining length.
    """

    domain, codomain = constraints.real_vector, constraints.corr_cholesky
    bijective = True

    @staticmethod
    def _log_sech(below: Tensor) -> Tensor:
        return math.log(2) - cygrad.logaddexp(below, -below)

    def _call(self, x: Tensor) -> Tensor:
        below = vec_to_tril_matrix(x, -1)
        diagonal = cygrad.eye(below.shape[-1], dtype=x.dtype, device=x.device)
        return (below.tanh() + diagonal) * _sums_before(self._log_sech(below)).exp()

    def _inverse(self, y: Tensor) -> Tensor:
        rest = tril_matrix_to_vec(_sums_after(y.square()), -1).sqrt()
        return (tril_matrix_to_vec(y, -1) / rest).asinh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        logs = self._log_sech(vec_to_tril_matrix(x, -1))
        return (2 * logs + _sums_before(logs)).tril(-1).sum((-2, -1))

    def forward_shape(self, shape: Any) -> Any:
        size = math.isqrt(2 * _last(shape)) + 1
        if size * (size - 1) != 2 * shape[-1]:
            raise ValueError(f"no square matrix has {shape[-1]} elements below its diagonal")
        return Size((*shape[:-1], size, size))

    def inverse_shape(self, shape: Any) -> Any:
        if len(shape) < 2 or shape[-2] != shape[-1]:
            raise ValueError(f"expected square matrices, but got the shape {list(shape)}")
        return Size((*shape[:-2], shape[-1] * (shape[-1] - 1) // 2))
