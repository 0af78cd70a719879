"""The functions of `lapack` on a GPU, through CuPy.

CuPy hides the status of a solver, and by default ignores it. So each call is made to raise, and a
batch that fails is done again on the host, which knows the statuses.
"""

import math
import warnings
from collections.abc import Callable
from typing import Any

import cupyx
import numpy as np
from cupyx.scipy import linalg as scipy_linalg

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose
from cygrad._ops.arrays import adopt, module_of
from cygrad._ops.decompositions import lapack, lu_solvers
from cygrad._ops.decompositions.matrices import adjoint as adjoint_of
from cygrad._ops.decompositions.matrices import diagonal, first_zero_on_diagonal


def _on_host(routine: Callable[..., Any], matrices: Tensor, *options: bool) -> Any:
    results = routine(matrices.cpu(), *options)
    return tuple(each if each is None else each.to(matrices.device) for each in results)


def _attempt(name: str, matrices: Tensor, **options: Any) -> list[Tensor] | None:
    """The results of a function of `cupy.linalg`, or None if it fails or has nothing to do."""
    if matrices.numel() == 0:
        return None
    function = getattr(module_of(matrices).linalg, name)
    try:
        with cupyx.errstate(linalg="raise"):
            results = function(expose(matrices.contiguous()), **options)
    except np.linalg.LinAlgError:
        return None
    return [adopt(each) for each in (results if isinstance(results, tuple) else (results,))]


def _successes(matrices: Tensor) -> Tensor:
    return matrices.new_zeros(matrices.shape[:-2], dtype=ops.dtypes["int32"])


def _stacked(matrices: Tensor) -> Tensor:
    return matrices.reshape(math.prod(matrices.shape[:-2]), *matrices.shape[-2:]).contiguous()


def cholesky(matrices: Tensor) -> tuple[Tensor, Tensor]:
    found = _attempt("cholesky", matrices)
    if found is None or diagonal(found[0]).isnan().any():
        return _on_host(lapack.cholesky, matrices)
    return found[0], _successes(matrices)


def solve_triangular(matrices: Tensor, rhs: Tensor, upper: bool, unit: bool) -> Tensor:
    if rhs.numel() == 0:
        return rhs.clone()
    module_of(rhs)  # Makes its GPU the current one.
    stacks = [expose(_stacked(each).squeeze(0)) for each in (matrices, rhs)]
    solution = scipy_linalg.solve_triangular(*stacks, lower=not upper, unit_diagonal=unit)
    return adopt(solution).reshape(rhs.shape)


def lu(matrices: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    # CuPy factors one matrix at a time, so for many small ones a loop over columns is shorter.
    if matrices.numel() == 0 or math.prod(matrices.shape[:-2]) > 2 * min(matrices.shape[-2:]):
        return lu_solvers.eliminate(matrices, True)
    module_of(matrices)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of singular matrices, which the status reports.
        found = [scipy_linalg.lu_factor(expose(m), check_finite=False) for m in _stacked(matrices)]
    factors = ops.stack([adopt(each[0]) for each in found]).reshape(matrices.shape)
    pivots = ops.stack([adopt(each[1]) for each in found]).reshape(*matrices.shape[:-2], -1)
    return factors, (pivots + 1).to(ops.dtypes["int32"]), first_zero_on_diagonal(factors)


def lu_solve(factors: Tensor, pivots: Tensor, rhs: Tensor, adjoint: bool) -> Tensor:
    if adjoint:
        return lu_solvers.substitute_adjoint(rhs, adjoint_of(factors), pivots)
    return lu_solvers.substitute(rhs, factors, pivots)


def reflectors(matrices: Tensor) -> tuple[Tensor, Tensor]:
    return _on_host(lapack.reflectors, matrices)


def qr(matrices: Tensor, complete: bool) -> tuple[Tensor, Tensor]:
    found = _attempt("qr", matrices, mode="complete" if complete else "reduced")
    return _on_host(lapack.qr, matrices, complete) if found is None else (found[0], found[1])


def eigh(matrices: Tensor, with_vectors: bool) -> tuple[Tensor, Tensor | None, Tensor]:
    found = _attempt("eigh" if with_vectors else "eigvalsh", matrices, UPLO="L")
    if found is None:
        return _on_host(lapack.eigh, matrices, with_vectors)
    return found[0], found[1] if with_vectors else None, _successes(matrices)


def svd(
    matrices: Tensor, with_vectors: bool, full: bool
) -> tuple[Tensor | None, Tensor, Tensor | None, Tensor]:
    finite = matrices.isfinite().all()
    found = (
        _attempt("svd", matrices, full_matrices=full, compute_uv=with_vectors) if finite else None
    )
    if found is None:
        return _on_host(lapack.svd, matrices, with_vectors, full)
    if with_vectors:
        return found[0], found[1], found[2], _successes(matrices)
    return None, found[0], None, _successes(matrices)
