"""The QR factorisation, and products of Householder reflections."""

from cygrad._core.registry import ops
from cygrad._core.tensor import Tensor
from cygrad._ops.matrices import (
    Grads,
    adjoint,
    check_same_dtype,
    check_shape,
    checked,
    identity,
    or_zeros,
    routines,
)
from cygrad._ops.triangular import divide_right


def leading_axes(like: Tensor, rows: int, columns: int) -> Tensor:
    """The first columns of the identity, for each matrix of the batch."""
    axes = ops.eye(rows, columns, dtype=like.dtype, device=like.device)
    return axes.expand(*like.shape[:-2], rows, columns).clone()


def factor(matrix: Tensor, complete: bool) -> tuple[Tensor, Tensor]:
    if matrix.numel():
        return routines(matrix).qr(matrix, complete)
    *batch, rows, columns = matrix.shape
    width = rows if complete else min(rows, columns)
    return leading_axes(matrix, rows, width), matrix.new_zeros((*batch, width, columns))


def factor_backward(grads: Grads, q: Tensor, r: Tensor) -> Tensor:
    """Q^H dA inv(R) is the skew Q^H dQ plus dR inv(R), which is upper with a real diagonal."""
    k, columns = r.shape[-2:]
    if k > columns:
        raise RuntimeError(
            "linalg.qr: the complete Q of a tall matrix is not unique, so it has no derivative; "
            "use mode='reduced'"
        )
    of_q, of_r = or_zeros(grads[0], q), or_zeros(grads[1], r)
    if columns > k:  # The further columns of R are Q^H times those of A.
        of_rest = of_r[..., k:]
        of_q = of_q + q @ (r[..., k:] @ adjoint(of_rest))
        r, of_r = r[..., :k], of_r[..., :k]
    inner = (of_r @ adjoint(r) - adjoint(q) @ of_q).triu() * (1 - 0.5 * identity(r))
    leading = divide_right(of_q + q @ (inner + adjoint(inner)), adjoint(r), False)
    return ops.cat([leading, q @ of_rest], -1) if columns > k else leading


def qr(matrix: Tensor, mode: str) -> tuple[Tensor, Tensor]:
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"linalg.qr: mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    q, r = ops._qr(checked("linalg.qr", matrix), mode == "complete")
    return matrix.new_empty(0) if mode == "r" else q, r


def reflectors(matrix: Tensor) -> tuple[Tensor, Tensor]:
    return routines(matrix).reflectors(checked("geqrf", matrix))


def _check_reflections(name: str, vectors: Tensor, scales: Tensor) -> None:
    checked(name, vectors)
    check_same_dtype(name, vectors, scales)
    if scales.ndim != vectors.ndim - 1 or scales.shape[:-1] != vectors.shape[:-2]:
        raise RuntimeError(f"{name}: tau must hold one vector for each matrix of the input")
    if scales.shape[-1] > min(vectors.shape[-2:]):
        raise RuntimeError(f"{name}: tau has more scales than the input has reflections")


def _reflect(vectors: Tensor, scales: Tensor, target: Tensor, of_adjoint: bool) -> Tensor:
    """Q or its adjoint times `target`, where Q = I - V inv(I + D triu(V^H V, 1)) D V^H."""
    rows, count = vectors.shape[-2], scales.shape[-1]
    ones = ops.eye(rows, count, dtype=vectors.dtype, device=vectors.device)
    v, scales = vectors[..., :count].tril(-1) + ones, scales.unsqueeze(-1)
    coupling, along = scales * (adjoint(v) @ v), adjoint(v) @ target
    if of_adjoint:
        along = scales.conj() * ops._solve_triangular(adjoint(coupling), along, False, True)
    else:
        along = ops._solve_triangular(coupling, scales * along, True, True)
    return target - v @ along


def householder_product(vectors: Tensor, scales: Tensor) -> Tensor:
    _check_reflections("linalg.householder_product", vectors, scales)
    rows, columns = vectors.shape[-2:]
    if rows < columns:
        raise RuntimeError("linalg.householder_product: the input has more columns than rows")
    return _reflect(vectors, scales, leading_axes(vectors, rows, columns), False)


def ormqr(vectors: Tensor, scales: Tensor, other: Tensor, left: bool, of_adjoint: bool) -> Tensor:
    _check_reflections("ormqr", vectors, scales)
    check_shape("ormqr", other)
    check_same_dtype("ormqr", vectors, other)
    if (*other.shape[:-2], other.shape[-2 if left else -1]) != vectors.shape[:-1]:
        raise RuntimeError(
            f"ormqr: reflections of shape {list(vectors.shape)} do not fit a tensor of shape "
            f"{list(other.shape)}"
        )
    if left:
        return _reflect(vectors, scales, other, of_adjoint)
    return adjoint(_reflect(vectors, scales, adjoint(other), not of_adjoint))
