"""Triangular systems, and the Cholesky factorisation."""

from cygrad._core.dispatch.host import on_arrays
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.decompositions import array_routines
from cygrad._ops.decompositions.matrices import (
    TwoGrads,
    adjoint,
    check_system,
    checked,
    common_batch,
    first_zero_on_diagonal,
    identity,
    new_statuses,
    solve_broadcast,
    spread,
)

_WORTH_HALVING = 96  # Up to so many rows, the calls for the blocks cost more than they save.


def substitute(matrix: Tensor, rhs: Tensor, upper: bool, unit: bool) -> Tensor:
    check_system("linalg.solve_triangular", matrix, rhs)
    solution = rhs.new_empty(rhs.shape)
    on_arrays(array_routines.solve_triangular, (solution,), (matrix, rhs), upper, unit)
    return solution


def divide_left(matrix: Tensor, rhs: Tensor, upper: bool, unit: bool = False) -> Tensor:
    """`inv(matrix) @ rhs`, for equal batches."""
    return ops._solve_triangular(matrix, rhs, upper, unit)


def divide_right(lhs: Tensor, matrix: Tensor, upper: bool, unit: bool = False) -> Tensor:
    """`lhs @ inv(matrix)`, for equal batches."""
    return ops._solve_triangular(matrix.mT, lhs.mT, not upper, unit).mT


def substitute_backward(
    grad: Tensor, matrix: Tensor, solution: Tensor, upper: bool, unit: bool, for_matrix: bool
) -> TwoGrads:
    pulled = divide_left(adjoint(matrix), grad, not upper, unit)
    if not for_matrix:
        return None, pulled
    full = -pulled @ adjoint(solution)
    return full.triu(int(unit)) if upper else full.tril(-int(unit)), pulled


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


def new_factor(matrix: Tensor, upper: bool) -> tuple[Tensor, Tensor]:
    lower = matrix.new_empty(matrix.shape)
    return lower.mT if upper else lower, new_statuses(matrix)


def factor(matrix: Tensor, upper: bool) -> tuple[Tensor, Tensor]:
    # Transposing without conjugating reads the other triangle, and gives the transposed factor.
    lower, info = new_factor(checked("linalg.cholesky", matrix, square=True), False)
    on_arrays(array_routines.cholesky, (lower, info), (matrix.mT if upper else matrix,))
    return lower.mT if upper else lower, info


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
    return divide_left(adjoint(lower), divide_left(lower, rhs, False), True)


def cholesky_solve(rhs: Tensor, factor: Tensor, upper: bool) -> Tensor:
    check_system("cholesky_solve", factor, rhs)
    return solve_broadcast(ops._cholesky_solve, rhs, adjoint(factor) if upper else factor)


def cholesky_solve_backward(
    grad: Tensor, lower: Tensor, solution: Tensor, for_factor: bool
) -> TwoGrads:
    """That of `solve(L @ L^H, B)`, so it is not confined to the triangle."""
    of_rhs = ops._cholesky_solve(grad, lower)
    if not for_factor:
        return of_rhs, None
    pulled = -of_rhs
    if 4 * solution.shape[-1] < solution.shape[-2]:  # No product of two square matrices.
        left, right = ops.cat([pulled, solution], -1), ops.cat([solution, pulled], -1)
        return of_rhs, left @ (adjoint(right) @ lower.tril())
    half = pulled @ adjoint(solution)
    return of_rhs, (half + adjoint(half)) @ lower.tril()


def cholesky_inverse(factor: Tensor, upper: bool) -> Tensor:
    checked("cholesky_inverse", factor, square=True)
    ops._refuse_failure(first_zero_on_diagonal(factor), "cholesky_inverse", "singular")
    return cholesky_solve(identity(factor).expand(factor.shape), factor, upper)
