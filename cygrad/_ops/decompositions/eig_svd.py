"""Eigenvalues, singular values and their vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cygrad._core.dispatch.host import on_arrays, require, to_host
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.decompositions import array_routines, ties
from cygrad._ops.decompositions.matrices import (
    Grads,
    LinAlgError,
    adjoint,
    checked,
    diagonal,
    epsilon,
    has_derivative,
    is_recorded,
    new_by_columns,
    new_statuses,
    new_vectors,
    or_zeros,
    refuse_failure,
)


def _check_phase(name: str, inner: Tensor) -> None:
    """Raise if turning a complex vector changes the loss by more than rounding explains.

    `inner` is V^H times the gradient of V.
    """
    if inner.is_complex() and inner.numel():
        inner = inner.detach()
        rounding = (1 + inner.abs().amax(-1)) * epsilon(inner.dtype) ** (1 / 3)
        message = (
            f"{name}: complex vectors are defined only up to a phase, but the loss depends on that "
            "phase, so it has no gradient"
        )
        require(~(diagonal(inner).imag.abs() > rounding), RuntimeError, message, waits=True)


def _times_core(vectors: Tensor, of_values: Tensor | None, mixing: Tensor | None) -> Tensor:
    """`vectors @ (diag(of_values) + mixing)`. Values alone need no gaps, so they may repeat."""
    if of_values is None:
        return ops.zeros_like(vectors) if mixing is None else vectors @ mixing
    scaled = vectors * of_values.unsqueeze(-2)
    return scaled if mixing is None else scaled + vectors @ mixing


def new_eigh(matrix: Tensor, with_vectors: bool) -> tuple[Tensor, Tensor, Tensor]:
    n = matrix.size(-2) if with_vectors else 0
    vectors = new_by_columns(matrix, n, n)
    return new_vectors(matrix, matrix.dtype.to_real()), vectors, new_statuses(matrix)


def eigh_of_arrays(matrix: Tensor, with_vectors: bool) -> Any:
    results = new_eigh(checked("linalg.eigh", matrix, square=True), with_vectors)
    return on_arrays(array_routines.eigh, results, (matrix,))


def hermitian(matrix: Tensor, with_vectors: bool) -> Any:
    values, vectors, info = ops._eigh_ex(matrix, with_vectors)
    refuse_failure(info, "linalg.eigh", "diverged")
    return (values, vectors) if with_vectors else values


def hermitian_backward(grads: Grads, values: Tensor, vectors: Tensor) -> Tensor:
    """V^H dA V has the changes of the values on its diagonal, and elsewhere gaps times V^H dV."""
    of_values, of_vectors = grads
    if of_vectors is None:
        return _times_core(vectors, of_values, None) @ adjoint(vectors)
    inner = adjoint(vectors) @ of_vectors
    _check_phase("linalg.eigh", inner)
    mixing = ops._over_gaps(inner, values, of_values, of_vectors)
    found = _times_core(vectors, of_values, mixing) @ adjoint(vectors)
    if not has_derivative(of_vectors):
        return found
    fixed, idle = vectors.detach(), ties.idle_gaps(values, of_values, of_vectors)
    return found + fixed @ ties.undefined(ties.skew(adjoint(fixed) @ of_vectors), idle) @ fixed.mH


def _lower_form(name: str, matrix: Tensor, triangle: str) -> Tensor:
    checked(name, matrix, square=True)
    if triangle.upper() not in ("L", "U"):
        raise RuntimeError(f"{name}: Expected UPLO argument to be 'L' or 'U', but got {triangle!r}")
    return matrix if triangle.upper() == "L" else adjoint(matrix)


def eigh(matrix: Tensor, triangle: str) -> tuple[Tensor, Tensor]:
    return ops._eigh(_lower_form("linalg.eigh", matrix, triangle))


def eigvalsh(matrix: Tensor, triangle: str) -> Tensor:
    matrix = _lower_form("linalg.eigvalsh", matrix, triangle)
    return ops._eigh(matrix)[0] if is_recorded(matrix) else ops._eigvalsh(matrix)


def _eig_on_host(xp: Any, values: Any, vectors: Any, matrices: Any) -> None:
    if not np.isfinite(matrices).all():
        raise RuntimeError("linalg.eig: input tensor should not contain infs or NaNs.")
    try:
        if vectors is None:
            values[...] = np.linalg.eigvals(matrices)
        else:
            values[...], vectors[...] = np.linalg.eig(matrices)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(f"linalg.eig: {error}") from None


def general(matrix: Tensor, with_vectors: bool) -> Any:
    on_host, dtype = to_host(matrix), ops.promote_types(matrix.dtype, ops.dtypes["complex64"])
    values = new_vectors(on_host, dtype)
    vectors = values.new_empty(matrix.shape) if with_vectors else None
    on_arrays(_eig_on_host, (values, vectors), (on_host,))
    values = values.to(matrix.device)
    return values if vectors is None else (values, vectors.to(matrix.device))


def _at_unit_length(vectors: Tensor, grad: Tensor) -> Tensor:
    """V^H times the gradient, less the part that would stretch a vector."""
    inner = adjoint(vectors) @ grad
    _check_phase("linalg.eig", inner)
    return inner - adjoint(vectors) @ (vectors * diagonal(inner).real.unsqueeze(-2))


def general_backward(grads: Grads, values: Tensor, vectors: Tensor) -> Tensor:
    """As for a Hermitian matrix, with inv(V) for V^H, and each vector kept at length 1."""
    of_values, of_vectors = grads
    core = ops.diag_embed(or_zeros(of_values, values))
    rows = adjoint(vectors)
    if of_vectors is None:
        return ops.linalg_solve(rows, core @ rows)
    inner = _at_unit_length(vectors, of_vectors)
    mixing, idle = ties.over_complex_gaps(inner, values, of_values, vectors, of_vectors)
    found = ops.linalg_solve(rows, (core + mixing) @ rows)
    if not has_derivative(of_vectors):
        return found
    fixed = vectors.detach()
    missing = ties.undefined(_at_unit_length(fixed, of_vectors), idle)
    return found + ops.linalg_solve(fixed.mH, missing @ fixed.mH)


def eigvals(matrix: Tensor) -> Tensor:
    checked("linalg.eigvals", matrix, square=True)
    return ops._eig(matrix)[0] if is_recorded(matrix) else ops._eigvals(matrix)


def new_svd(matrix: Tensor, with_vectors: bool, full: bool) -> tuple[Tensor, ...]:
    rows, columns = (matrix.size(-2), matrix.size(-1)) if with_vectors else (0, 0)
    k = min(rows, columns)
    left = new_by_columns(matrix, rows, rows if full else k)
    right = new_by_columns(matrix, columns if full else k, columns)
    return left, new_vectors(matrix, matrix.dtype.to_real()), right, new_statuses(matrix)


def svd_of_arrays(matrix: Tensor, with_vectors: bool, full: bool) -> Any:
    results = new_svd(checked("linalg.svd", matrix), with_vectors, full)
    return on_arrays(array_routines.svd, results, (matrix,), full)


def singular(matrix: Tensor, with_vectors: bool, full: bool) -> Any:
    left, values, right, info = ops._svd_ex(matrix, with_vectors, full)
    refuse_failure(info, "linalg.svd", "diverged")
    return (left, values, right) if with_vectors else values


def _split(vectors: Tensor, grad: Tensor | None, k: int) -> tuple[Tensor, Tensor | None]:
    """The gradient of the first `k` vectors in their own basis, and its part outside their span.

    The other vectors move just enough to stay orthogonal.
    """
    first = vectors[..., :k]
    if grad is None:
        return first.new_zeros((*first.shape[:-2], k, k)), None
    inner = adjoint(first) @ grad[..., :k]
    if vectors.shape[-2] == k:
        return inner, None
    outside = grad[..., :k] - first @ inner
    if vectors.shape[-1] > k:
        outside = outside - vectors[..., k:] @ (adjoint(grad[..., k:]) @ first)
    return inner, outside


def _turnings(
    values: Tensor, sides: Sequence[tuple[Tensor, Tensor | None]]
) -> tuple[Tensor, Tensor, list[Tensor | None]]:
    """What the loss gains as U and V turn together, turn apart, and leave their spans."""
    k = values.shape[-1]
    (inner_u, out_u), (inner_v, out_v) = (_split(*side, k) for side in sides)
    together, apart = inner_u + inner_v, ties.skew(inner_u - inner_v)
    if apart.is_complex():  # At a value of zero the phases are not linked: one of them stays still.
        free = ops.diag_embed(ties.near_zero(values))
        moving = inner_u if sides[1][0].shape[-2] == k else -inner_v
        apart = ops.where(free, 2 * ties.skew(moving), apart)
    return together, apart, [out_u, out_v]


def _from_parts(
    u: Tensor, v: Tensor, of_values: Tensor | None, mixing: Tensor, *outside: Tensor | None
) -> Tensor:
    product = _times_core(u, of_values, mixing)
    found = (product if outside[0] is None else product + outside[0]) @ adjoint(v)
    return found if outside[1] is None else found + u @ adjoint(outside[1])


def singular_backward(grads: Grads, left: Tensor, values: Tensor, right: Tensor) -> Tensor:
    """U^H dA V = (U^H dU) S + dS - S (V^H dV), which splits into a Hermitian and a skew part."""
    of_left, of_values, of_vh = grads
    k = values.shape[-1]
    if of_left is None and of_vh is None:
        return _times_core(left[..., :k], of_values, None) @ right[..., :k, :]
    sides = (left, of_left), (adjoint(right), None if of_vh is None else adjoint(of_vh))
    u, v = (vectors[..., :k] for vectors, _ in sides)
    together, apart, outside = _turnings(values, sides)
    _check_phase("linalg.svd", together)
    used = [grad[..., :k] for _, grad in sides if grad is not None]
    mixing = ops._over_gaps(together, values, of_values, *used)
    mixing = mixing + ops._over_sums(apart, together, values, of_values, *used)
    quotients = [
        None if part is None else ops._over_values(part, values, of_values, *side)
        for part, side in zip(outside, sides, strict=True)
    ]
    found = _from_parts(u, v, of_values, mixing, *quotients)
    if not any(map(has_derivative, used)):
        return found
    together, apart, outside = _turnings(values, [(each.detach(), grad) for each, grad in sides])
    mixing = ties.undefined(ties.skew(together), ties.idle_gaps(values, of_values, *used))
    mixing = mixing + ties.undefined(apart, ties.idle_sums(values, of_values, *used))
    missing = [
        None
        if part is None or grad is None
        else ties.undefined(part, ties.idle_values(part, values, of_values, grad))
        for part, (_, grad) in zip(outside, sides, strict=True)
    ]
    return found + _from_parts(u.detach(), v.detach(), None, mixing, *missing)


def _check_driver(name: str, matrix: Tensor, driver: str | None) -> Tensor:
    if driver is not None:
        raise RuntimeError(f"{name}: the library chooses the method, so driver must be None")
    return checked(name, matrix)


def svd(matrix: Tensor, full: bool, driver: str | None) -> tuple[Tensor, Tensor, Tensor]:
    return ops._svd(_check_driver("linalg.svd", matrix, driver), full)


def svdvals(matrix: Tensor, driver: str | None) -> Tensor:
    _check_driver("linalg.svdvals", matrix, driver)
    return ops._svd(matrix, False)[1] if is_recorded(matrix) else ops._svdvals(matrix)


def svd_with_v(matrix: Tensor, some: bool, with_vectors: bool) -> tuple[Tensor, Tensor, Tensor]:
    if with_vectors:
        left, values, right = svd(matrix, not some, None)
        return left, values, adjoint(right)
    values = svdvals(matrix, None)
    left, right = (matrix.new_zeros((*matrix.shape[:-2], n, n)) for n in matrix.shape[-2:])
    return left, values, right
