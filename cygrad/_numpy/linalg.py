"""The decompositions, solvers and norms of `np.linalg`."""

import math
from functools import cache
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.folds import keep
from cygrad._numpy.operands import axes_of, inexact, operand, promote, require
from cygrad._numpy.table import implements


@cache
def result_class(name: str) -> Any:
    """The named tuple that NumPy's function gives, whose class is not public."""
    return type(getattr(np.linalg, name)(np.ones((1, 1))))


def _named(name: str, parts: Any) -> Any:
    return result_class(name)(*parts)


def _matrices(a: Tensor, square: bool = False) -> Tensor:
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        kind = "square matrices" if square else "matrices"
        raise np.linalg.LinAlgError(f"expected {kind}, but got the shape {tuple(a.shape)}")
    return inexact(a)


def _hermitian(a: Tensor, triangle: str = "L") -> Tensor:
    """NumPy reads one triangle, so only that one may get a gradient."""
    if triangle.upper() not in ("L", "U"):
        raise ValueError(f"UPLO must be 'L' or 'U', not {triangle!r}")
    a = _matrices(a, True)
    strict = a.tril(-1) if triangle.upper() == "L" else a.triu(1)
    return strict + strict.mH + ops.diag_embed(a.diagonal(0, -2, -1).real)


@implements("linalg.cholesky", always=True)
def cholesky(a: Tensor, *, upper: Any = False) -> Tensor:
    return ops.linalg_cholesky(_hermitian(a, "U" if upper else "L"), upper=bool(upper))


@implements("linalg.eigh")
def eigh(a: Tensor, UPLO: str = "L") -> Any:
    return _named("eigh", ops.linalg_eigh(_hermitian(a, UPLO), UPLO.upper()))


@implements("linalg.eigvalsh")
def eigvalsh(a: Tensor, UPLO: str = "L") -> Tensor:
    return ops.linalg_eigvalsh(_hermitian(a, UPLO))


def has_real_spectrum(a: Tensor, values: Tensor) -> bool:
    """Under vmap the dtype cannot depend on the values, and so stays complex."""
    return not (a.is_complex() or values._is_batched() or values.imag.any())


def _gives_reals(a: Tensor, values: Tensor) -> bool:
    return np.isrealobj(np.linalg.eigvals([[1.0]])) and has_real_spectrum(a, values)


@implements("linalg.eig")
def eig(a: Tensor) -> Any:
    found = ops.linalg_eig(_matrices(a, True))
    return _named("eig", [each.real for each in found] if _gives_reals(a, found[0]) else found)


@implements("linalg.eigvals")
def eigvals(a: Tensor) -> Tensor:
    values = ops.linalg_eigvals(_matrices(a, True))
    return values.real if _gives_reals(a, values) else values


@implements("linalg.svd")
def svd(
    a: Tensor, full_matrices: Any = True, compute_uv: Any = True, hermitian: Any = False
) -> Any:
    a = _hermitian(a) if hermitian else _matrices(a)
    if not compute_uv:
        return ops.linalg_svdvals(a)
    if hermitian:  # NumPy's signs are those of the eigenvectors.
        values, vectors = ops.linalg_eigh(a)
        order = values.abs().argsort(-1).flip(-1)
        values = values.gather(-1, order)
        u = vectors.gather(-1, order.unsqueeze(-2).expand(vectors.shape))
        return _named("svd", (u, values.abs(), ops.where(values.unsqueeze(-2) < 0, -u, u).mH))
    return _named("svd", ops.linalg_svd(a, bool(full_matrices)))


@implements("linalg.svdvals")
def svdvals(x: Tensor) -> Tensor:
    return ops.linalg_svdvals(_matrices(x))


@implements("linalg.qr", always=True)
def qr(a: Tensor, mode: str = "reduced") -> Any:
    require(mode in ("reduced", "complete", "r"), f"mode={mode!r}")
    found = ops.linalg_qr(_matrices(a), mode)
    return found[1] if mode == "r" else _named("qr", found)


@implements("linalg.det")
def det(a: Tensor) -> Tensor:
    return ops.linalg_det(_matrices(a, True))


@implements("linalg.slogdet")
def slogdet(a: Tensor) -> Any:
    return _named("slogdet", ops.linalg_slogdet(_matrices(a, True)))


@implements("linalg.inv", always=True)
def inv(a: Tensor) -> Tensor:
    return ops.linalg_inv(_matrices(a, True))


@implements("linalg.solve", always=True)
def solve(a: Any, b: Any) -> Tensor:
    a, b = map(inexact, promote(a, b))
    if b.ndim == 1:
        return solve(a, b.unsqueeze(-1)).squeeze(-1)
    # With one dim fewer than `a`, cygrad might take `b` for a batch of vectors.
    b = b.reshape((1,) * (a.ndim - b.ndim) + tuple(b.shape))
    return ops.linalg_solve(_matrices(a, True), b)


def _default_tolerance(a: Tensor) -> float:
    return max(a.shape[-2:]) * float(np.finfo(a.dtype._numpy).eps)


@implements("linalg.pinv", always=True)
def pinv(a: Tensor, rcond: Any = None, hermitian: Any = False, *, rtol: Any = ...) -> Tensor:
    if rcond is not None and rtol is not ...:
        raise ValueError("give rtol or rcond, but not both")
    a = _hermitian(a) if hermitian else _matrices(a)
    if rcond is None:
        rcond = 1e-15 if rtol is ... else _default_tolerance(a) if rtol is None else rtol
    return ops.linalg_pinv(a, rtol=operand(rcond).detach(), hermitian=bool(hermitian))


@implements("linalg.lstsq")
def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    a, b = map(inexact, promote(a, b))
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise np.linalg.LinAlgError(f"the shapes {tuple(a.shape)} and {tuple(b.shape)} do not fit")
    if rcond is None or rcond < 0:
        rcond = _default_tolerance(a) / (1 if rcond is None else max(a.shape))
    values = ops.linalg_svdvals(a)
    rank = (values > rcond * values[:1]).sum().int()
    solution = ops.linalg_lstsq(a, b, float(rcond), driver="gelsy").solution
    residuals = values.new_zeros(0)
    if a.shape[0] > a.shape[1] and rank == a.shape[1]:
        errors = b - a @ solution
        residuals = ops.atleast_1d((errors * errors.conj()).real.sum(0))
    return solution, residuals, rank, values


@implements("linalg.matrix_power")
def matrix_power(a: Tensor, n: int) -> Tensor:
    floats = _matrices(a, True)
    return ops.matrix_power(floats if n < 0 else a, n)


@implements("linalg.tensorinv")
def tensorinv(a: Tensor, ind: int = 2) -> Tensor:
    return ops.linalg_tensorinv(inexact(a), ind)


@implements("linalg.tensorsolve", always=True)
def tensorsolve(a: Any, b: Any, axes: Any = None) -> Tensor:
    return ops.linalg_tensorsolve(*map(inexact, promote(a, b)), axes)


@implements("linalg.cond")
def cond(x: Tensor, p: Any = None) -> Tensor:
    return ops.linalg_cond(_matrices(x), p)


@implements("linalg.vector_norm")
def vector_norm(x: Tensor, *, axis: Any = None, keepdims: Any = False, ord: Any = 2) -> Tensor:
    if isinstance(ord, str):
        raise ValueError(f"vectors have no norm of order {ord!r}")
    dims = axes_of(x, axis)
    rows, over = (x, dims) if dims else (x.unsqueeze(0), (0,))
    found = ops.linalg_vector_norm(inexact(rows), 2 if ord is None else ord, over)
    return keep(found, x, dims, keepdims)


@implements("linalg.norm")
def norm(x: Tensor, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Tensor:
    dims = axes_of(x, axis)
    if len(dims) == 1 or (ord is None and (axis is None or len(dims) == 2)):
        return vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)
    if len(dims) != 2:
        raise ValueError(f"a norm of this order is over one or two axes, not {len(dims)}")
    if ord not in ("f", "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise ValueError(f"matrices have no norm of order {ord!r}")
    return ops.linalg_matrix_norm(inexact(x), "fro" if ord == "f" else ord, dims, bool(keepdims))


@implements("linalg.matrix_norm")
def matrix_norm(x: Tensor, *, keepdims: Any = False, ord: Any = "fro") -> Tensor:
    return norm(x, ord, (-2, -1), keepdims)
