"""What depends on a matrix's numerical rank: the pseudo-inverse and least squares."""

from collections.abc import Callable

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.decompositions.cholesky_triangular import divide_left
from cygrad._ops.decompositions.matrices import (
    adjoint,
    check_same_dtype,
    check_shape,
    checked,
    common_batch,
    epsilon,
    first_zero_on_diagonal,
    holds_vectors,
    may_hold,
    spread,
)

Tolerance = Tensor | float | None
_DRIVERS = ("gels", "gelsy", "gelsd", "gelss")


def _tolerances(name: str, matrix: Tensor, atol: Tolerance, rtol: Tolerance) -> list[Tensor]:
    """The absolute and the relative one, for each matrix."""
    checked(name, matrix)
    real = matrix.dtype.to_real()

    def each_matrix(value: Tensor | float) -> Tensor:
        if value.is_complex() if isinstance(value, Tensor) else isinstance(value, complex):
            raise RuntimeError(f"{name}: a tolerance cannot be complex")
        if not isinstance(value, Tensor):
            value = ops.full((), value, dtype=real, device=matrix.device)
        return value.detach().to(matrix.device, real).expand(matrix.shape[:-2])

    absolute = each_matrix(0.0 if atol is None else atol)
    if rtol is None:
        rtol = ops.where(absolute > 0, 0, each_matrix(epsilon(real) * max(matrix.shape[-2:])))
    return [absolute, each_matrix(rtol)]


def _significant(values: Tensor, atol: Tensor, rtol: Tensor) -> Tensor:
    sizes = values.abs()
    if sizes.shape[-1] == 0:
        return sizes > 0
    return sizes > ops.maximum(atol, rtol * sizes.amax(-1)).unsqueeze(-1)


def matrix_rank(matrix: Tensor, atol: Tolerance, rtol: Tolerance, hermitian: bool) -> Tensor:
    tolerances = _tolerances("linalg.matrix_rank", matrix, atol, rtol)
    values = (ops.linalg_eigvalsh if hermitian else ops.linalg_svdvals)(matrix.detach())
    if hermitian:  # Its values are NaN where the singular values would be refused.
        ops._refuse_failure(values.isnan().any(-1).int(), "linalg.matrix_rank", "not finite")
    return _significant(values, *tolerances).sum(-1)


def pseudo_inverse(matrix: Tensor, atol: Tensor, rtol: Tensor, hermitian: bool) -> Tensor:
    if hermitian:
        values, left = ops._eigh(matrix)
        right = left
    else:
        left, values, right = ops._svd(matrix, False)
        right = adjoint(right)
    reciprocals = ops.where(_significant(values, atol, rtol), 1 / values, 0)
    return (right * reciprocals.unsqueeze(-2)) @ adjoint(left)


def _with_cut_values(
    found: Tensor, matrix: Tensor, inverse: Tensor, between: Callable[[Tensor, Tensor], Tensor]
) -> Tensor:
    """Corrects a gradient that takes for zero the singular values which a tolerance cut off.

    `between(Vh, U)` puts the gradient of the pseudo-inverse between those factors.
    """
    rank = (matrix.detach() * inverse.detach().mT).sum((-2, -1)).real.round().unsqueeze(-1)
    beyond = ops.arange(min(matrix.shape[-2:]), device=matrix.device) >= rank
    if not may_hold(beyond):
        return found
    rounding = _tolerances("linalg.pinv", matrix, None, None)
    finite = ops.where(matrix.isfinite(), matrix, 0)
    cut = beyond & _significant(ops._svdvals(finite.detach()), *rounding)
    if not may_hold(cut):
        return found
    left, values, right = ops._svd(finite, False)
    pairs = ~beyond.unsqueeze(-1) & cut.unsqueeze(-2)
    large, small = ops.where(pairs, values.unsqueeze(-1), 1), pairs * values.unsqueeze(-2)
    straight = small / large / (large - small) / (large + small)
    crossed, inner = straight * (small / large), between(right, left)
    core = (straight + straight.mT) * inner + (crossed + crossed.mT) * adjoint(inner)
    return found + left @ core @ right


def pseudo_inverse_backward(grad: Tensor, matrix: Tensor, inverse: Tensor) -> Tensor:
    """At constant rank: that of an inverse, and a term for each null space as it turns."""
    if matrix.shape[-2] > matrix.shape[-1]:  # Keep the square products small.
        return pseudo_inverse_backward(grad.mT, matrix.mT, inverse.mT).mT
    back, turned = adjoint(inverse), adjoint(grad)
    small = turned @ inverse
    left = small @ back
    right = back @ inverse @ turned
    inside = matrix @ inverse @ left + right @ inverse @ matrix + adjoint(small) @ back
    return _with_cut_values(left + right - inside, matrix, inverse, lambda vh, u: vh @ grad @ u)


def pinv(matrix: Tensor, atol: Tolerance, rtol: Tolerance, hermitian: bool) -> Tensor:
    check_shape("linalg.pinv", matrix, square=hermitian)
    return ops._pinv(matrix, *_tolerances("linalg.pinv", matrix, atol, rtol), hermitian)


def by_svd(matrix: Tensor, rhs: Tensor, rcond: float) -> tuple[Tensor, Tensor, Tensor]:
    """The factors are applied in turn, which leaves a smaller residual than the pseudo-inverse."""
    left, values, right = ops._svd(matrix, False)
    kept = values > rcond * values[..., :1]
    along = ops.where(kept, 1 / values, 0).unsqueeze(-1) * (adjoint(left) @ rhs)
    return adjoint(right) @ along, kept.sum(-1), values


def matrix_backward(
    grad: Tensor, matrix: Tensor, rhs: Tensor, solution: Tensor, rcond: float
) -> Tensor:
    """That of `pinv(A) @ B`, without a matrix of the size of the longer side squared."""
    inverse = pinv(matrix, None, rcond, False)
    pulled = adjoint(inverse) @ grad
    found = (
        (rhs - matrix @ solution) @ adjoint(inverse @ pulled)
        + adjoint(inverse) @ solution @ adjoint(grad - adjoint(matrix) @ pulled)
        - pulled @ adjoint(solution)
    )
    return _with_cut_values(found, matrix, inverse, lambda vh, u: vh @ grad @ (adjoint(rhs) @ u))


def _by_qr(matrix: Tensor, rhs: Tensor) -> Tensor:
    tall = matrix.shape[-2] >= matrix.shape[-1]
    q, r = ops._qr(matrix if tall else adjoint(matrix), False)
    ops._refuse_failure(first_zero_on_diagonal(r), "linalg.lstsq", "singular")
    if tall:
        return divide_left(r, adjoint(q) @ rhs, True)
    return q @ divide_left(adjoint(r), rhs, False)


def lstsq(
    matrix: Tensor, rhs: Tensor, rcond: float | None, driver: str | None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    checked("linalg.lstsq", matrix)
    check_same_dtype("linalg.lstsq", matrix, rhs)
    driver = driver.lower() if driver else "gelsy" if matrix.device.type == "cpu" else "gels"
    if driver not in _DRIVERS:
        raise RuntimeError(f"linalg.lstsq: driver must be one of {_DRIVERS}, not {driver!r}")
    vectors = holds_vectors(matrix, rhs)
    columns = rhs.unsqueeze(-1) if vectors else rhs
    if columns.ndim != matrix.ndim or columns.shape[-2] != matrix.shape[-2]:
        raise RuntimeError(
            f"linalg.lstsq: a right-hand side of shape {list(rhs.shape)} does not fit a matrix of "
            f"shape {list(matrix.shape)}"
        )
    batch = common_batch(matrix.shape[:-2], columns.shape[:-2])
    matrix, columns = spread(matrix, batch), spread(columns, batch)
    m, n = matrix.shape[-2:]
    real = matrix.dtype.to_real()
    values = matrix.new_empty(0, dtype=real)
    if driver == "gels":
        solution, rank = _by_qr(matrix, columns), matrix.new_empty(0, dtype=ops.dtypes["int64"])
    else:
        rcond = (
            epsilon(real) * max(m, n) if rcond is None else epsilon(real) if rcond < 0 else rcond
        )
        solution, rank, found = ops._least_squares(matrix, columns, rcond)
        values = values if driver == "gelsy" else found
    if m > n and (driver == "gels" or (driver != "gelsy" and (rank == n).all())):
        residuals = ops._squared_abs(matrix @ solution - columns).sum(-2)
    else:  # Empty, but in the graph all the same.
        residuals = solution[..., :0].abs().reshape(0)
    return solution.squeeze(-1) if vectors else solution, residuals, rank, values
