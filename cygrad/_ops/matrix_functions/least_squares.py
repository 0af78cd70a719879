"""What depends on a matrix's numerical rank: the pseudo-inverse and least squares."""

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.decompositions.cholesky_triangular import divide_left
from cygrad._ops.decompositions.matrices import (
    TwoGrads,
    adjoint,
    check_same_dtype,
    check_shape,
    checked,
    common_batch,
    epsilon,
    first_zero_on_diagonal,
    has_derivative,
    holds_vectors,
    spread,
)

Tolerance = Tensor | float | None
# U, S, Vh and which of the values count, without history. A Hermitian matrix has signs in S.
Factors = tuple[Tensor, Tensor, Tensor, Tensor]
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


def _reciprocals(values: Tensor, kept: Tensor) -> Tensor:
    return ops.where(kept, values.reciprocal(), 0)


def pseudo_inverse(factors: Factors) -> Tensor:
    left, values, right, kept = factors
    return (adjoint(right) * _reciprocals(values, kept).unsqueeze(-2)) @ adjoint(left)


def _across_the_cut(values: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
    """`small / large` and `1 / (large^2 - small^2)` for pairs of a kept and a cut value, or 0."""
    large, small = ops.where(pairs, values.unsqueeze(-1), 1), pairs * values.unsqueeze(-2)
    return small / large, pairs / (large - small) / (large + small)


def _backward_by_factors(grad: Tensor, factors: Factors) -> Tensor:
    """How the vectors turn into each other, and those of the longer side out of their span."""
    left, values, right, kept = factors
    if left.shape[-2] > right.shape[-1]:
        return _backward_by_factors(grad.mT, (right.mT, values, left.mT, kept)).mT
    scales, turned = _reciprocals(values, kept).unsqueeze(-1), grad @ left
    inner = right @ turned
    ratio, crossed = _across_the_cut(values, kept.unsqueeze(-1) & ~kept.unsqueeze(-2))
    straight = ratio * crossed
    core = (straight + straight.mT) * inner + (crossed + crossed.mT) * adjoint(inner)
    core = core - scales * inner * scales.mT
    if right.shape[-2] == right.shape[-1]:
        return left @ core @ right
    rows = ops.addcmul(core @ right, adjoint(turned - adjoint(right) @ inner) * scales, scales)
    return left @ rows


def _backward_at_constant_rank(grad: Tensor, matrix: Tensor, inverse: Tensor) -> Tensor:
    """That of an inverse, and a term for each null space as it turns."""
    if matrix.shape[-2] > matrix.shape[-1]:  # Keep the square products small.
        return _backward_at_constant_rank(grad.mT, matrix.mT, inverse.mT).mT
    back, turned = adjoint(inverse), adjoint(grad)
    small = turned @ inverse
    left = small @ back
    right = back @ inverse @ turned
    return (
        left + right - (matrix @ inverse @ left + right @ inverse @ matrix + adjoint(small) @ back)
    )


def _for_cut_values(grad: Tensor, matrix: Tensor, factors: Factors) -> Tensor:
    """What the gradient at constant rank lacks, where a tolerance cut off values that are not zero.

    Other matrices give way to a constant, since their vectors may have no derivative.
    """
    rounding = _tolerances("linalg.pinv", matrix, None, None)
    _, sizes, _, kept = factors
    rank, count = kept.sum(-1, True), _significant(sizes, *rounding).sum(-1, True)
    places = ops.arange(sizes.shape[-1], device=matrix.device)
    axes = ops.eye(*matrix.shape[-2:], dtype=matrix.dtype, device=matrix.device)
    distinct = axes * ops.arange(1, matrix.shape[-1] + 1, device=matrix.device)
    left, values, right = ops._svd(ops.where((count > rank).unsqueeze(-1), matrix, distinct), False)
    pairs = (places < rank).unsqueeze(-1) & ((places >= rank) & (places < count)).unsqueeze(-2)
    ratio, weight = _across_the_cut(values, pairs)
    straight, inner = ratio * weight, right @ grad @ left
    crossed = straight * ratio
    return (
        left @ ((straight + straight.mT) * inner + (crossed + crossed.mT) * adjoint(inner)) @ right
    )


def pseudo_inverse_backward(grad: Tensor, matrix: Tensor, factors: Factors) -> Tensor:
    if not has_derivative(matrix):
        return _backward_by_factors(grad, factors)
    found = _backward_at_constant_rank(grad, matrix, ops._pinv(matrix, *factors))
    return found + _for_cut_values(grad, matrix, factors)


def pinv(matrix: Tensor, atol: Tolerance, rtol: Tolerance, hermitian: bool) -> Tensor:
    check_shape("linalg.pinv", matrix, square=hermitian)
    tolerances = _tolerances("linalg.pinv", matrix, atol, rtol)
    if hermitian:
        values, left = ops._eigh(matrix.detach())
        right = adjoint(left)
    else:
        left, values, right = ops._svd(matrix.detach(), False)
    return ops._pinv(matrix, left, values, right, _significant(values, *tolerances))


def by_svd(rhs: Tensor, factors: Factors) -> Tensor:
    """The factors are applied in turn, which leaves a smaller residual than the pseudo-inverse."""
    left, values, right, kept = factors
    return adjoint(right) @ (_reciprocals(values, kept).unsqueeze(-1) * (adjoint(left) @ rhs))


def by_svd_backward(
    grad: Tensor, matrix: Tensor, rhs: Tensor, factors: Factors, for_matrix: bool, for_rhs: bool
) -> TwoGrads:
    """Those of `pinv(A) @ B`."""
    of_matrix = of_rhs = None
    if for_matrix:
        of_matrix = pseudo_inverse_backward(grad @ adjoint(rhs), matrix, factors)
    if for_rhs:
        left, values, right, kept = factors
        of_rhs = ops._least_squares(
            adjoint(matrix), grad, adjoint(right), values, adjoint(left), kept
        )
    return of_matrix, of_rhs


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
        left, found, right = ops._svd(matrix.detach(), False)
        kept = found > rcond * found[..., :1]
        solution, rank = ops._least_squares(matrix, columns, left, found, right, kept), kept.sum(-1)
        values = values if driver == "gelsy" else found
    # The shape of the residuals depends on the rank, so the drivers that report both read it.
    if m > n and (driver == "gels" or (driver != "gelsy" and (rank == n).all())):
        residuals = ops._squared_abs(matrix @ solution - columns).sum(-2)
    else:  # Empty, but in the graph all the same.
        residuals = solution[..., :0].abs().reshape(0)
    return solution.squeeze(-1) if vectors else solution, residuals, rank, values
