"""The QR factorisation, and products of Householder reflections."""

from typing import Any

from cygrad._core.dispatch.host import on_arrays, to_host
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.decompositions import array_routines
from cygrad._ops.decompositions.cholesky_triangular import divide_right
from cygrad._ops.decompositions.matrices import (
    Grads,
    adjoint,
    check_same_dtype,
    check_shape,
    checked,
    diagonal,
    new_by_columns,
    new_vectors,
    spoilt,
    zero_or_infinite,
)


def from_first(mask: Tensor) -> Tensor:
    """True from the first true element of the last dim on."""
    return mask.cumsum(-1) > 0


def _reach_of_nan(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The reflections, and the elements of `geqrf`'s matrix, that depend on a column with a NaN."""
    *_, rows, columns = matrix.shape
    lost, k = ~matrix.isfinite().all(-2), min(rows, columns)
    # A real reflection of one element is the identity, whatever that element is.
    count = min(rows - (not matrix.is_complex()), columns)
    reflections = ops.constant_pad_nd(from_first(lost[..., :count]), (0, k - count))
    later = from_first(ops.constant_pad_nd(reflections, (0, max(rows, columns) - k)))
    block = later[..., :rows, None] & later[..., None, :columns]
    return reflections, block | lost.unsqueeze(-2)


def new_factors(matrix: Tensor, complete: bool) -> tuple[Tensor, Tensor]:
    rows, columns = matrix.size(-2), matrix.size(-1)
    width = rows if complete else min(rows, columns)
    return new_by_columns(matrix, rows, width), new_by_columns(matrix, width, columns)


def factor(matrix: Tensor, complete: bool) -> tuple[Tensor, Tensor]:
    q, r = new_factors(checked("linalg.qr", matrix), complete)
    on_arrays(array_routines.qr, (q, r), (ops.where(matrix.isfinite(), matrix, 0),), complete)
    if matrix.numel() == 0:
        return q, r
    (reflections, elements), width = _reach_of_nan(matrix), q.shape[-1]
    lost = from_first(ops.constant_pad_nd(reflections, (0, width - reflections.shape[-1])))
    return spoilt(q, lost.unsqueeze(-2)), spoilt(r, elements[..., :width, :]).triu()


def factor_backward(grads: Grads, q: Tensor, r: Tensor) -> Tensor:
    """R is Q^H A, and the skew Q^H dQ shares its lower triangle with Q^H dA inv(R)."""
    k, columns = r.shape[-2:]
    if k > columns:
        raise RuntimeError(
            "linalg.qr: the complete Q of a tall matrix is not unique, so it has no derivative; "
            "use mode='reduced'"
        )
    of_q, of_r = grads[0], None if grads[1] is None else grads[1].triu()
    own = 0 if of_q is None else adjoint(q) @ of_q
    inner: Any = own if of_r is None else own + r @ adjoint(of_r)
    turning = (inner - adjoint(inner)).tril(-1)
    if q.is_complex():
        turning = turning + ops.diag_embed(1j * diagonal(inner).imag)
    tall = of_q is not None and q.shape[-2] > k
    pulled = of_q + q @ (turning - own) if tall else q @ turning
    square = r[..., :k]
    missing = diagonal(square) == 0
    # From a dependent column on, columns of Q and rows of R must be unused.
    if k and q.shape[-2] == k and not q.is_complex():  # The others leave the last one no choice.
        free = from_first(ops.constant_pad_nd(missing[..., :-1], (0, 1)))
    else:
        free = from_first(missing)
    square, pulled = square + ops.diag_embed(missing), zero_or_infinite(pulled, free.unsqueeze(-2))
    found = divide_right(pulled, adjoint(square), False)
    if columns > k:
        found = ops.constant_pad_nd(found, (0, columns - k))
    return found if of_r is None else found + q @ zero_or_infinite(of_r, free.unsqueeze(-1))


def qr(matrix: Tensor, mode: str) -> tuple[Tensor, Tensor]:
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"linalg.qr: mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    q, r = ops._qr(checked("linalg.qr", matrix), mode == "complete")
    return matrix.new_empty(0) if mode == "r" else q, r


def new_reflectors(matrix: Tensor) -> tuple[Tensor, Tensor]:
    rows, columns = checked("geqrf", matrix).shape[-2:]
    return new_by_columns(matrix, rows, columns), new_vectors(matrix, matrix.dtype)


def reflectors(matrix: Tensor) -> tuple[Tensor, Tensor]:
    finite = to_host(ops.where(checked("geqrf", matrix).isfinite(), matrix, 0))
    results = on_arrays(array_routines.reflectors, new_reflectors(finite), (finite,))
    packed, scales = (each.to(matrix.device) for each in results)
    if matrix.numel() == 0:
        return packed, scales
    reflections, elements = _reach_of_nan(matrix)
    return spoilt(packed, elements), spoilt(scales, reflections)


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
    axes = ops.eye(rows, columns, dtype=vectors.dtype, device=vectors.device)
    count = scales.shape[-1]
    lost = ~(vectors[..., :count].tril(-1).isfinite().all(-2) & scales.isfinite())
    # A column does not depend on the reflections after its own.
    found = _reflect(
        ops.where(lost.unsqueeze(-2), 0, vectors[..., :count]),
        ops.where(lost, 0, scales),
        axes,
        False,
    )
    later = from_first(ops.constant_pad_nd(lost, (0, columns - count)))
    return found * spoilt(axes.new_ones(()), later.unsqueeze(-2))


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
