"""Triangular systems, and the Cholesky factorisation."""

import math

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.decompositions.matrices import (
    adjoint,
    check_system,
    checked,
    common_batch,
    first_zero_on_diagonal,
    identity,
    is_surely_finite,
    routines,
    solve_broadcast,
    spread,
)

_WORTH_HALVING = 96  # Up to so many rows, the calls for the blocks cost more than they save.


def is_trusted(solution: Tensor, matrix: Tensor) -> bool:
    """Only a zero in the solution can hide a NaN or an infinity of the matrix."""
    return is_surely_finite(solution) and (bool(solution.all()) or is_surely_finite(matrix))


def substitute(matrix: Tensor, rhs: Tensor, upper: bool, unit: bool) -> Tensor:
    solution = routines(matrix).solve_triangular(matrix, rhs, upper, unit)
    return solution if is_trusted(solution, matrix) else _by_rows(matrix, rhs, upper, unit)


def _by_rows(matrix: Tensor, rhs: Tensor, upper: bool, unit: bool) -> Tensor:
    solution, rows = rhs.clone(), range(matrix.shape[-1])
    for i in reversed(rows) if upper else rows:
        here, later = slice(i, i + 1), slice(i) if upper else slice(i + 1, None)
        if not unit:
            solution[..., here, :].div_(matrix[..., here, here])
        solution[..., later, :].sub_(matrix[..., later, here] * solution[..., here, :])
    return solution


def divide_left(matrix: Tensor, rhs: Tensor, upper: bool, unit: bool = False) -> Tensor:
    """`inv(matrix) @ rhs`, for equal batches."""
    return ops._solve_triangular(matrix, rhs, upper, unit)


def divide_right(lhs: Tensor, matrix: Tensor, upper: bool, unit: bool = False) -> Tensor:
    """`lhs @ inv(matrix)`, for equal batches."""
    return ops._solve_triangular(matrix.mT, lhs.mT, not upper, unit).mT


def matrix_backward(
    grad: Tensor, matrix: Tensor, solution: Tensor, upper: bool, unit: bool
) -> Tensor:
    full = -divide_left(adjoint(matrix), grad, not upper, unit) @ adjoint(solution)
    return full.triu(int(unit)) if upper else full.tril(-int(unit))


def solve(matrix: Tensor, rhs: Tensor, upper: bool, left: bool, unit: bool) -> Tensor:
    check_system("linalg.solve_triangular", matrix, rhs, left)
    if not left:
        return solve(matrix.mT, rhs.mT, not upper, True, unit).mT
    return solve_broadcast(lambda b, a: divide_left(a, b, upper, unit), rhs, matrix)


def solve_and_copy(
    rhs: Tensor, matrix: Tensor, upper: bool, transpose: bool, unit: bool
) -> tuple[Tensor, Tensor]:
    solution = solve(matrix.mT if transpose else matrix, rhs, upper != transpose, True, unit)
    return solution, spread(matrix, common_batch(matrix.shape[:-2], rhs.shape[:-2])).clone()


def factor(matrix: Tensor, upper: bool) -> tuple[Tensor, Tensor]:
    # Transposing without conjugating reads the other triangle, and gives the transposed factor.
    matrix = matrix.mT if upper else matrix
    plain = is_surely_finite(matrix) or is_surely_finite(matrix.tril())
    lower, info = routines(matrix).cholesky(matrix) if plain else _by_columns(matrix)
    return lower.mT if upper else lower, info


def _by_columns(matrix: Tensor) -> tuple[Tensor, Tensor]:
    lower = matrix.clone()
    for i in range(matrix.shape[-1]):
        corner, below = lower[..., i : i + 1, i : i + 1], lower[..., i + 1 :, i : i + 1]
        root = ops.where(corner.real > 0, corner.real, math.nan).sqrt()
        corner.copy_(root)
        below.div_(root)
        lower[..., i + 1 :, i + 1 :].sub_(below * adjoint(below))
    return lower.tril(), first_zero_on_diagonal(~lower.isnan())


def cholesky(matrix: Tensor, upper: bool, check_errors: bool) -> tuple[Tensor, Tensor]:
    triangle, info = ops._cholesky(checked("linalg.cholesky", matrix, square=True), upper)
    if check_errors:
        ops._refuse_failure(info, "linalg.cholesky", "indefinite")
    return triangle, info


def cholesky_backward(grad: Tensor, lower: Tensor) -> Tensor:
    """dL = L T, where T is the lower triangle of inv(L) dA inv(L)^H with its diagonal halved."""
    if lower.shape[-1] > _WORTH_HALVING and lower.is_cpu and not lower.is_complex():
        return _cholesky_backward_by_halves(grad, lower)
    upper = adjoint(lower)
    inner = upper @ grad
    hermitian = ops.add(inner.tril(), adjoint(inner.tril(-1))).mul_(0.5)
    return divide_right(divide_left(upper, hermitian, True), lower, False)


def _cholesky_backward_by_halves(grad: Tensor, lower: Tensor) -> Tensor:
    """It skips the zeros and mirrors the symmetric part, which spares most of the arithmetic.

    The factor's blocks are L1 = chol(A1), B = A21 inv(L1)^T and L2 = chol(A2 - B B^T).
    """
    half = lower.shape[-1] // 2
    first, below = lower[..., :half, :half], lower[..., half:, :half]
    of_second = cholesky_backward(grad[..., half:, half:], lower[..., half:, half:])
    pulled = ops.add(grad[..., half:, :half].mT, below.mT @ of_second, alpha=-2)
    across = divide_left(first.mT, pulled, True)
    of_first = cholesky_backward(grad[..., :half, :half] - across @ below, first)
    across = across * 0.5
    return ops.cat([ops.cat([of_first, across], -1), ops.cat([across.mT, of_second], -1)], -2)


def substitute_twice(rhs: Tensor, lower: Tensor) -> Tensor:
    return substitute(adjoint(lower), substitute(lower, rhs, False, False), True, False)


def cholesky_solve(rhs: Tensor, factor: Tensor, upper: bool) -> Tensor:
    check_system("cholesky_solve", factor, rhs)
    return solve_broadcast(ops._cholesky_solve, rhs, adjoint(factor) if upper else factor)


def cholesky_solve_backward(grad: Tensor, lower: Tensor, solution: Tensor) -> Tensor:
    """That of `solve(L @ L^H, B)`, so it is not confined to the triangle."""
    pulled = -ops._cholesky_solve(grad, lower)
    if 4 * solution.shape[-1] < solution.shape[-2]:  # No product of two square matrices.
        left, right = ops.cat([pulled, solution], -1), ops.cat([solution, pulled], -1)
        return left @ (adjoint(right) @ lower.tril())
    half = pulled @ adjoint(solution)
    return (half + adjoint(half)) @ lower.tril()


def cholesky_inverse(factor: Tensor, upper: bool) -> Tensor:
    checked("cholesky_inverse", factor, square=True)
    ops._refuse_failure(first_zero_on_diagonal(factor), "cholesky_inverse", "singular")
    return cholesky_solve(identity(factor).expand(factor.shape), factor, upper)
