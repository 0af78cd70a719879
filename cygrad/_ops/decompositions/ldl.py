"""The LDL factorisation of symmetric and Hermitian matrices, one at a time on the host."""

from typing import Any

import numpy as np

from cygrad._core.dispatch.host import on_arrays, to_host
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.decompositions.matrices import (
    check_system,
    checked,
    new_statuses,
    new_vectors,
    solve_broadcast,
)

Array = np.ndarray


def _routine(stem: str, array: np.ndarray, hermitian: bool) -> Any:
    from scipy.linalg import get_lapack_funcs  # noqa: PLC0415

    kind = "he" if hermitian and array.dtype.kind == "c" else "sy"
    return get_lapack_funcs(kind + stem, (array,))


def _factor_each(
    xp: Any, packed: Array, pivots: Array, info: Array, matrices: Array, hermitian: bool
) -> None:
    routine, size = _routine("trf", matrices, hermitian), matrices.shape[-1]
    info[...] = 0
    for index in np.ndindex(info.shape) if matrices.size else ():
        lower = np.tril(matrices[index])
        if np.isfinite(lower).all():
            found = routine(lower, lower=True, lwork=64 * size)
        else:  # The choice of pivots reads every element, and all the rest depends on it.
            found = np.full_like(lower, np.nan), np.arange(1, size + 1), 0
        packed[index], pivots[index], info[index] = np.tril(found[0]), found[1], found[2]


def factor(matrix: Tensor, hermitian: bool) -> list[Tensor]:
    on_host = to_host(matrix)
    packed, pivots = on_host.new_empty(matrix.shape), new_vectors(on_host, ops.dtypes["int32"])
    results = on_arrays(
        _factor_each, (packed, pivots, new_statuses(on_host)), (on_host,), hermitian
    )
    return [each.to(matrix.device) for each in results]


def ldl_factor(matrix: Tensor, hermitian: bool, check_errors: bool) -> tuple[Tensor, ...]:
    packed, pivots, info = ops._ldl(checked("linalg.ldl_factor", matrix, square=True), hermitian)
    if check_errors:
        ops._refuse_failure(info, "linalg.ldl_factor", "singular")
    return packed, pivots, info


def _check_pivots(pivots: np.ndarray) -> None:
    """LAPACK trusts them. A block of two rows has a pair of equal negative ones."""
    blocks = np.flatnonzero(pivots < 0)
    first, second = blocks[::2], blocks[1::2]
    paired = np.array_equal(first + 1, second) and np.array_equal(pivots[first], pivots[second])
    if not paired or ((pivots == 0) | (pivots > len(pivots)) | (pivots < -len(pivots))).any():
        raise RuntimeError("linalg.ldl_solve: the pivots are not those of an LDL factorisation")


def _solve_each(
    xp: Any, solution: Array, rhs: Array, factors: Array, swaps: Array, hermitian: bool
) -> None:
    routine = _routine("trs", factors, hermitian)
    for index in np.ndindex(factors.shape[:-2]) if solution.size else ():
        _check_pivots(swaps[index])
        lost = ~np.isfinite(rhs[index]).all(0) | ~np.isfinite(np.tril(factors[index])).all()
        found, _ = routine(factors[index].copy("F"), swaps[index].copy(), rhs[index], lower=True)
        solution[index] = np.where(lost, np.nan, found)


def substitute(rhs: Tensor, packed: Tensor, pivots: Tensor, hermitian: bool) -> Tensor:
    inputs = [to_host(each) for each in (rhs, packed, pivots)]
    (solution,) = on_arrays(_solve_each, (inputs[0].new_empty(rhs.shape),), inputs, hermitian)
    return solution.to(rhs.device)


def ldl_solve(packed: Tensor, pivots: Tensor, rhs: Tensor, hermitian: bool) -> Tensor:
    check_system("linalg.ldl_solve", packed, rhs)
    if pivots.shape != packed.shape[:-1] or pivots.is_floating_point() or pivots.is_complex():
        raise RuntimeError("linalg.ldl_solve: there must be an integer pivot for each row of LD")
    return solve_broadcast(lambda *each: ops._ldl_solve(*each, hermitian), rhs, packed, pivots)
