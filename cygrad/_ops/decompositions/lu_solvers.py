"""The LU factorisation, and the solutions and inverses that come from it."""

import math

from cygrad._core.dispatch.host import on_arrays, to_host
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.decompositions import array_routines
from cygrad._ops.decompositions.cholesky_triangular import divide_left, divide_right
from cygrad._ops.decompositions.matrices import (
    TwoGrads,
    adjoint,
    check_shape,
    check_system,
    checked,
    holds_vectors,
    identity,
    new_by_columns,
    new_statuses,
    new_vectors,
    solve_broadcast,
    spread,
)


def new_factors(matrix: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    packed = new_by_columns(matrix, matrix.size(-2), matrix.size(-1))
    return packed, new_vectors(matrix, ops.dtypes["int32"]), new_statuses(matrix)


def factor(matrix: Tensor, pivot: bool) -> tuple[Tensor, Tensor, Tensor]:
    results = new_factors(checked("linalg.lu_factor", matrix))
    on_arrays(array_routines.lu, results, (matrix,), pivot)
    return results


def new_order(pivots: Tensor, rows: int) -> Tensor:
    return pivots.new_empty((*pivots.shape[:-1], rows), dtype=ops.dtypes["int64"])


def row_order(pivots: Tensor, rows: int, inverse: bool) -> Tensor:
    """For each row of LU, the row of the matrix that it came from, or the other way round."""
    on_host = to_host(pivots)
    order = new_order(on_host, rows)
    on_arrays(array_routines.row_order, (order,), (on_host,), inverse)
    return order.to(pivots.device)


def _permuted(matrix: Tensor, pivots: Tensor, inverse: bool) -> Tensor:
    order = ops._row_order(pivots, matrix.shape[-2], inverse)
    return matrix.gather(-2, order.unsqueeze(-1).expand(matrix.shape))


def factor_backward(grad: Tensor, packed: Tensor, pivots: Tensor) -> Tensor:
    """The triangles of inv(L) dA inv(U) are inv(L) dL and dU inv(U), in the leading square."""
    rows, columns = packed.shape[-2:]
    k = min(rows, columns)
    both = adjoint(packed[..., :k, :k])  # L^H above the diagonal, and U^H from it down.
    of_lower = of_upper = grad[..., :k, :k]
    if columns > k:
        rest = divide_left(both, grad[..., k:], True, True)
        of_lower = of_lower - rest @ adjoint(packed[..., k:])
    elif rows > k:
        rest = divide_right(grad[..., k:, :], both, False)
        of_upper = of_upper - adjoint(packed[..., k:, :]) @ rest
    inner = (of_lower + both.triu(1) @ of_lower).tril(-1) + (of_upper @ both.tril()).triu()
    whole = divide_right(divide_left(both, inner, True, True), both, False)
    if rows != columns:
        whole = ops.cat([whole, rest], -1 if columns > k else -2)
    return _permuted(whole, pivots, True)


def lu_factor(matrix: Tensor, pivot: bool, check_errors: bool) -> tuple[Tensor, Tensor, Tensor]:
    packed, pivots, info = ops._lu(checked("linalg.lu_factor", matrix), pivot)
    if check_errors:
        ops._refuse_failure(info, "linalg.lu_factor", "singular")
    return packed, pivots, info


def _check_pivots(name: str, packed: Tensor, pivots: Tensor) -> None:
    expected = (*packed.shape[:-2], min(packed.shape[-2:]))
    if pivots.dtype is not ops.dtypes["int32"] or pivots.shape != expected:
        raise RuntimeError(
            f"{name}: the pivots must be int32 and of shape {list(expected)}, but are "
            f"{pivots.dtype} and of shape {list(pivots.shape)}"
        )


def unpack(
    packed: Tensor, pivots: Tensor, with_data: bool, with_pivots: bool
) -> tuple[Tensor, Tensor, Tensor]:
    check_shape("lu_unpack", packed)
    rows, k = packed.shape[-2], min(packed.shape[-2:])
    permutation, lower, upper = (packed.new_empty(0) for _ in range(3))
    if with_pivots:
        _check_pivots("lu_unpack", packed, pivots)
        order = ops._row_order(pivots, rows, True).unsqueeze(-1)
        permutation = (order == ops.arange(rows, device=packed.device)).to(packed.dtype)
    if with_data:
        ones = ops.eye(rows, k, dtype=packed.dtype, device=packed.device)
        lower, upper = packed[..., :k].tril(-1) + ones, packed[..., :k, :].triu()
    return permutation, lower, upper


def lu(matrix: Tensor, pivot: bool) -> tuple[Tensor, Tensor, Tensor]:
    packed, pivots, _ = ops._lu(checked("linalg.lu", matrix), pivot)
    return unpack(packed, pivots, True, pivot)


def substitute(rhs: Tensor, packed: Tensor, pivots: Tensor) -> Tensor:
    return divide_left(
        packed, divide_left(packed, _permuted(rhs, pivots, False), False, True), True
    )


def substitute_adjoint(rhs: Tensor, both: Tensor, pivots: Tensor) -> Tensor:
    """`both` is the adjoint of the packed factors."""
    return _permuted(divide_left(both, divide_left(both, rhs, False), True, True), pivots, True)


def lu_solve(packed: Tensor, pivots: Tensor, rhs: Tensor, left: bool, of_adjoint: bool) -> Tensor:
    check_system("linalg.lu_solve", packed, rhs, left)
    _check_pivots("linalg.lu_solve", packed, pivots)
    if not left:
        return adjoint(lu_solve(packed, pivots, adjoint(rhs), True, not of_adjoint))
    if of_adjoint:
        return solve_broadcast(substitute_adjoint, rhs, adjoint(packed), pivots)
    return solve_broadcast(substitute, rhs, packed, pivots)


def solve_factored(rhs: Tensor, packed: Tensor, pivots: Tensor, of_adjoint: bool) -> Tensor:
    if of_adjoint:
        return substitute_adjoint(rhs, adjoint(packed), pivots)
    return substitute(rhs, packed, pivots)


def solve_backward(
    grad: Tensor,
    matrix: Tensor,
    packed: Tensor,
    pivots: Tensor,
    solution: Tensor,
    of_adjoint: bool,
    for_matrix: bool,
) -> TwoGrads:
    pulled = ops._solve(grad, matrix, packed, pivots, not of_adjoint)
    if not for_matrix:
        return pulled, None
    return pulled, solution @ adjoint(-pulled) if of_adjoint else -pulled @ adjoint(solution)


def solve(matrix: Tensor, rhs: Tensor, left: bool, check_errors: bool) -> tuple[Tensor, Tensor]:
    vectors = holds_vectors(matrix, rhs) and rhs.ndim > 0
    if vectors and not left:
        raise RuntimeError("linalg.solve: with left=False, B must hold matrices, not vectors")
    if vectors:
        rhs = rhs.unsqueeze(-1)
    check_system("linalg.solve", matrix, rhs, left)
    if not left:
        matrix, rhs = matrix.mT, rhs.mT
    packed, pivots, info = ops._lu(matrix.detach(), True)
    if check_errors:
        ops._refuse_failure(info, "linalg.solve", "singular")
    solution = solve_broadcast(ops._solve, rhs, matrix, packed, pivots)
    return solution.squeeze(-1) if vectors else solution if left else solution.mT, info


def invert_factored(packed: Tensor, pivots: Tensor) -> Tensor:
    """For kernels, since no gradient reaches the matrix."""
    return ops._solve(spread(identity(packed), packed.shape[:-2]), packed, packed, pivots)


def invert(matrix: Tensor) -> tuple[Tensor, Tensor]:
    packed, pivots, info = ops._lu(matrix, True)
    return invert_factored(packed, pivots), info


def inv(matrix: Tensor, check_errors: bool) -> tuple[Tensor, Tensor]:
    inverse, info = ops._inverse(checked("linalg.inv", matrix, square=True))
    if check_errors:
        ops._refuse_failure(info, "linalg.inv", "singular")
    return inverse, info


def tensorinv(tensor: Tensor, ind: int) -> Tensor:
    first, second = tensor.shape[:ind], tensor.shape[ind:]
    size = math.prod(first)
    if ind <= 0 or size != math.prod(second):
        raise RuntimeError(
            f"linalg.tensorinv: ind must be positive and split the shape {list(tensor.shape)} into "
            f"parts with equal products, but is {ind}"
        )
    return inv(tensor.reshape(size, size), True)[0].reshape((*second, *first))


def tensorsolve(tensor: Tensor, rhs: Tensor, dims: tuple[int, ...] | None) -> Tensor:
    if dims:
        tensor = tensor.movedim(dims, tuple(range(-len(dims), 0)))
    shape, size = tensor.shape[rhs.ndim :], rhs.numel()
    if math.prod(shape) != size or tensor.numel() != size * size:
        raise RuntimeError(
            f"linalg.tensorsolve: a tensor of shape {list(tensor.shape)} is no square system for a "
            f"right-hand side of shape {list(rhs.shape)}"
        )
    return solve(tensor.reshape(size, size), rhs.reshape(size), True, True)[0].reshape(shape)
