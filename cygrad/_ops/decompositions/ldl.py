"""The LDL factorisation of symmetric and Hermitian matrices, one at a time on the host."""

from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.conversion import from_numpy
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose
from cygrad._ops.decompositions.matrices import check_system, checked, solve_broadcast


def _routine(stem: str, array: np.ndarray, hermitian: bool) -> Any:
    from scipy.linalg import get_lapack_funcs  # noqa: PLC0415

    kind = "he" if hermitian and array.dtype.kind == "c" else "sy"
    return get_lapack_funcs(kind + stem, (array,))


def factor(matrix: Tensor, hermitian: bool) -> list[Tensor]:
    array = np.tril(expose(matrix.cpu()))
    routine = _routine("trf", array, hermitian)
    packed = np.zeros(array.shape, array.dtype)
    pivots, info = np.zeros(array.shape[:-1], np.int32), np.zeros(array.shape[:-2], np.int32)
    for index in np.ndindex(info.shape) if array.size else ():
        size = array.shape[-1]
        if np.isfinite(array[index]).all():
            found = routine(array[index], lower=True, lwork=64 * size)
        else:  # The choice of pivots reads every element, and all the rest depends on it.
            found = np.nan, np.arange(1, size + 1), 0
        packed[index], pivots[index], info[index] = found
    return [from_numpy(each).to(matrix.device) for each in (np.tril(packed), pivots, info)]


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


def substitute(rhs: Tensor, packed: Tensor, pivots: Tensor, hermitian: bool) -> Tensor:
    solution, factors, swaps = (expose(each.cpu()) for each in (rhs, packed, pivots))
    solution = solution.copy()
    routine = _routine("trs", factors, hermitian)
    for index in np.ndindex(factors.shape[:-2]) if solution.size else ():
        _check_pivots(swaps[index])
        lost = ~np.isfinite(solution[index]).all(0) | ~np.isfinite(np.tril(factors[index])).all()
        found, _ = routine(factors[index], swaps[index].copy(), solution[index], lower=True)
        solution[index] = np.where(lost, np.nan, found)
    return from_numpy(solution).to(rhs.device)


def ldl_solve(packed: Tensor, pivots: Tensor, rhs: Tensor, hermitian: bool) -> Tensor:
    check_system("linalg.ldl_solve", packed, rhs)
    if pivots.shape != packed.shape[:-1] or pivots.is_floating_point() or pivots.is_complex():
        raise RuntimeError("linalg.ldl_solve: there must be an integer pivot for each row of LD")
    return solve_broadcast(lambda *each: ops._ldl_solve(*each, hermitian), rhs, packed, pivots)
