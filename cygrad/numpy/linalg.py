"""The functions of `np.linalg` for cygrad's arrays, and the commonest that only SciPy has."""

from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.operands import Exactly, among, inexact, promote
from cygrad._ops.rearranging import variadic
from cygrad.numpy._array import as_array, ndarray, values_of
from cygrad.numpy._creation import asarray
from cygrad.numpy._namespace import counterpart_in

__all__ = ["block_diag", "cho_factor", "cho_solve", "expm", "solve_triangular"]
__dir__ = __all__.copy


def _promoted(*arrays: Any, floats: bool = True) -> list[Tensor]:
    tensors = [values_of(asarray(each)) for each in arrays]
    found = among(Exactly(tensors), promote, *tensors)
    return [among(Exactly(tensors), inexact, each) for each in found] if floats else found


def expm(A: Any) -> ndarray:
    """The matrix exponential."""
    return as_array(ops.matrix_exp(*_promoted(A)))


def block_diag(*arrs: Any) -> ndarray:
    """A matrix with the given ones along its diagonal."""
    return as_array(variadic.block_diag(*_promoted(*arrs, floats=False)))


def solve_triangular(
    a: Any, b: Any, trans: int | str = 0, lower: bool = False, unit_diagonal: bool = False
) -> ndarray:
    """Solve with one triangle of `a`, or with its transpose for "T", or its adjoint for "C"."""
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    matrix, sides = _promoted(a, b)
    if not unit_diagonal and not matrix._is_batched() and not matrix.diagonal(0, -2, -1).all():
        raise np.linalg.LinAlgError("singular matrix: its diagonal has a zero")
    if trans not in (0, "N"):
        matrix, lower = matrix.mT if trans in (1, "T") else matrix.mH, not lower
    columns = sides.unsqueeze(-1) if sides.ndim == 1 else sides
    found = ops.linalg_solve_triangular(
        matrix, columns, upper=not lower, unitriangular=bool(unit_diagonal)
    )
    return as_array(found.squeeze(-1) if sides.ndim == 1 else found)


def cho_factor(a: Any, lower: bool = False) -> tuple[ndarray, bool]:
    """A Cholesky factor and `lower`, for `cho_solve`."""
    return asarray(np.linalg.cholesky(asarray(a), upper=not lower)), lower


def cho_solve(c_and_lower: tuple[Any, bool], b: Any) -> ndarray:
    """Solve with the matrix whose Cholesky factor is given."""
    factor, lower = c_and_lower
    halfway = solve_triangular(factor, b, "N" if lower else "C", lower)
    return solve_triangular(factor, halfway, "C" if lower else "N", lower)


def __getattr__(name: str) -> Any:
    return counterpart_in(np.linalg, globals(), name)
