"""Sparse linear systems, on SciPy's SuperLU. It runs on the host, whatever the tensors' device."""

from typing import Any

import numpy as np

from cygrad._core.dispatch.host import on_arrays
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose
from cygrad._ops.decompositions.matrices import LinAlgError
from cygrad._ops.precision import widened
from cygrad._ops.sparse import stored
from cygrad._ops.sparse.headers import is_sparse
from cygrad._ops.sparse.patterns import Pattern
from cygrad._ops.sparse.sparse_kernels import by_columns

_SINGULAR = "spsolve: the matrix is singular"
_LONG_COLUMN = 64


def _ordering_for(matrix: Any) -> dict[str, Any]:
    """Where the diagonal dominates, no rows are swapped, so an order for symmetric places holds.

    It fills in less than SuperLU's default, which must allow for any swap.
    """
    longest = np.diff(matrix.indptr).max()  # Finding that order is slow if a column is long.
    if longest > _LONG_COLUMN or (abs(matrix).sum(0) > 2.000001 * abs(matrix.diagonal())).any():
        return {}
    rows = matrix.tocsr()
    if np.array_equal(rows.indptr, matrix.indptr) and np.array_equal(rows.indices, matrix.indices):
        return {"permc_spec": "MMD_AT_PLUS_A", "options": {"SymmetricMode": True}}
    return {}


class Factors:
    """Those of the transpose, whose columns are the rows that an ordered pattern has at hand."""

    def __init__(self, values: Tensor, pattern: Pattern) -> None:
        import scipy.sparse.linalg  # noqa: PLC0415

        if max(pattern.count, pattern.sizes[0]) >> 31:
            raise NotImplementedError("spsolve counts rows and entries in int32")
        if pattern.count < pattern.sizes[0]:
            raise LinAlgError(f"{_SINGULAR}: it has a row with no entry")
        starts, columns = (
            expose(each.to("cpu", ops.dtypes["int32"])) for each in pattern.by_rows[:2]
        )
        # In single precision the factors could not tell a stiff matrix from a singular one.
        array = expose(values.detach().cpu()).astype(
            np.complex128 if values.is_complex() else float
        )
        if not np.isfinite(array).all():
            raise LinAlgError("spsolve: the matrix has entries that are not finite")
        matrix = scipy.sparse.csc_array((array, columns, starts), pattern.sizes)
        self.pattern, self.dtype = pattern, array.dtype
        try:
            self.lu = scipy.sparse.linalg.splu(matrix, **_ordering_for(matrix))
        except RuntimeError as error:
            raise LinAlgError(f"{_SINGULAR} ({error})") from None
        self._check_condition(matrix.T)

    def _check_condition(self, matrix: Any) -> None:
        """Rounding leaves most singular matrices a tiny pivot, and their solutions would be noise.

        Then a product with the solution for a random load cancels down to its rounding errors, in
        every row that matters. No scaling of the rows or the columns changes that.
        """
        magnitudes = abs(matrix)
        scales = magnitudes @ np.ones(matrix.shape[0])
        load = scales * np.random.default_rng(0).uniform(0.5, 1.5, len(scales))
        with np.errstate(all="ignore"):
            solution = self.lu.solve(load.astype(self.dtype), "T")
            growth = (magnitudes @ abs(solution) / load).max()
        if not growth * np.finfo(float).eps < 1:
            raise LinAlgError(f"{_SINGULAR} to working precision")


def _substitute(xp: Any, out: Any, loads: Any, factors: Factors, adjoint: bool) -> None:
    loads = loads.astype(factors.dtype, copy=False)
    out[...] = factors.lu.solve(loads.conj()).conj() if adjoint else factors.lu.solve(loads, "T")


def solve_factored(loads: Tensor, factors: Factors, adjoint: bool) -> Tensor:
    def solve(columns: Tensor) -> Tensor:
        columns = widened(columns).cpu()
        out = columns.new_empty(columns.shape)
        if out.numel():
            on_arrays(_substitute, (out,), (columns,), factors, adjoint)
        return out.to(loads.device, loads.dtype)

    return by_columns(solve, loads)


def backward(
    grad: Tensor, values: Tensor, result: Tensor, factors: Factors, adjoint: bool, for_values: bool
) -> tuple[Tensor, Tensor | None]:
    solved = ops._sparse_solve(grad, values, factors, not adjoint)
    if not for_values:
        return solved, None
    left, right = (result, solved) if adjoint else (solved, result)
    return solved, ops._sampled_product(-left, right.conj(), factors.pattern)


def tangent(
    loads_t: Tensor,
    values_t: Tensor,
    values: Tensor,
    result: Tensor,
    factors: Factors,
    adjoint: bool,
) -> Tensor:
    pattern = factors.pattern.transposed if adjoint else factors.pattern
    change = ops._sparse_times_dense(values_t.conj() if adjoint else values_t, result, pattern)
    return ops._sparse_solve(loads_t - change, values, factors, adjoint)


def spsolve(matrix: Tensor, loads: Tensor) -> Tensor:
    if not is_sparse(matrix) or is_sparse(loads) or matrix.dense_dim():
        raise RuntimeError("spsolve takes a sparse matrix of numbers, and a dense right-hand side")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise RuntimeError(f"spsolve needs a square matrix, but got shape {list(matrix.shape)}")
    if loads.ndim not in (1, 2) or len(loads) != len(matrix):
        raise RuntimeError(
            f"spsolve: shapes {list(matrix.shape)} and {list(loads.shape)} do not fit each other"
        )
    if matrix.dtype is not loads.dtype or not (loads.is_floating_point() or loads.is_complex()):
        raise RuntimeError(
            f"spsolve needs one floating or complex dtype, but got {matrix.dtype} and {loads.dtype}"
        )
    if matrix._is_batched():
        raise RuntimeError("vmap: spsolve takes a batch of right-hand sides, but not of matrices")
    if not len(loads):
        return loads.clone()
    values, pattern, _ = stored.ordered_parts(matrix)
    columns = loads.unsqueeze(1) if loads.ndim == 1 else loads
    solved: Tensor = ops._sparse_solve(columns, values, Factors(values, pattern), False)
    return solved.squeeze(1) if loads.ndim == 1 else solved
