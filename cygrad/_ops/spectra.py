"""Eigenvalues, singular values and their vectors."""

from typing import Any

import numpy as np

from cygrad._core.conversion import expose
from cygrad._core.registry import ops
from cygrad._core.tensor import Tensor
from cygrad._ops.arrays import adopt
from cygrad._ops.matrices import (
    Grads,
    LinAlgError,
    adjoint,
    checked,
    diagonal,
    epsilon,
    identity,
    is_recorded,
    or_zeros,
    refuse_failure,
    routines,
)
from cygrad._ops.orthogonal import leading_axes


def refuse_phase(turning: Tensor, size: Tensor, name: str) -> Tensor:
    """Raise if turning a complex vector changes the loss by more than rounding explains."""
    if (turning.abs() > (1 + size) * epsilon(size.dtype) ** (1 / 3)).any():
        raise RuntimeError(
            f"{name}: complex vectors are defined only up to a phase, but the loss depends on that "
            "phase, so it has no gradient"
        )
    return turning


def _check_phase(name: str, inner: Tensor) -> None:
    """`inner` is V^H times the gradient of V."""
    if inner.is_complex() and inner.numel():
        inner = inner.detach()
        ops._refuse_phase(diagonal(inner).imag, inner.abs().amax(-1), name)


def _off_diagonal_ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    on_diagonal = identity(numerator) != 0
    return ops.where(on_diagonal, 0, numerator / ops.where(on_diagonal, 1, denominator))


def _gaps(values: Tensor) -> Tensor:
    return values.unsqueeze(-2) - values.unsqueeze(-1)


def _skew(matrix: Tensor) -> Tensor:
    return (matrix - adjoint(matrix)) * 0.5


def _times_core(vectors: Tensor, of_values: Tensor | None, mixing: Tensor | None) -> Tensor:
    """`vectors @ (diag(of_values) + mixing)`. Values alone need no gaps, so they may repeat."""
    if of_values is None:
        return ops.zeros_like(vectors) if mixing is None else vectors @ mixing
    scaled = vectors * of_values.unsqueeze(-2)
    return scaled if mixing is None else scaled + vectors @ mixing


def hermitian(matrix: Tensor, with_vectors: bool) -> Any:
    values, vectors, info = routines(matrix).eigh(matrix, with_vectors)
    refuse_failure(info, "linalg.eigh", "diverged")
    return (values, vectors) if with_vectors else values


def hermitian_backward(grads: Grads, values: Tensor, vectors: Tensor) -> Tensor:
    """V^H dA V has the changes of the values on its diagonal, and elsewhere gaps times V^H dV."""
    of_values, of_vectors = grads
    mixing = None
    if of_vectors is not None:
        inner = adjoint(vectors) @ of_vectors
        _check_phase("linalg.eigh", inner)
        mixing = _off_diagonal_ratio(_skew(inner), _gaps(values))
    return _times_core(vectors, of_values, mixing) @ adjoint(vectors)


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


def general(matrix: Tensor, with_vectors: bool) -> Any:
    array = expose(matrix.cpu())
    if not np.isfinite(array).all():
        raise RuntimeError("linalg.eig: input tensor should not contain infs or NaNs.")
    try:
        found = np.linalg.eig(array) if with_vectors else (np.linalg.eigvals(array),)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(f"linalg.eig: {error}") from None
    dtype = np.result_type(array.dtype, np.complex64)
    results = [adopt(each.astype(dtype)).to(matrix.device) for each in found]
    return results if with_vectors else results[0]


def general_backward(grads: Grads, values: Tensor, vectors: Tensor) -> Tensor:
    """As for a Hermitian matrix, with inv(V) for V^H, and each vector kept at length 1."""
    of_values, of_vectors = grads
    core = ops.diag_embed(or_zeros(of_values, values))
    rows = adjoint(vectors)
    if of_vectors is not None:
        inner = rows @ of_vectors
        _check_phase("linalg.eig", inner)
        inner = inner - rows @ (vectors * diagonal(inner).real.unsqueeze(-2))
        core = core + _off_diagonal_ratio(inner, _gaps(values).conj())
    return ops.linalg_solve(rows, core @ rows)


def eigvals(matrix: Tensor) -> Tensor:
    checked("linalg.eigvals", matrix, square=True)
    return ops._eig(matrix)[0] if is_recorded(matrix) else ops._eigvals(matrix)


def singular(matrix: Tensor, with_vectors: bool, full: bool) -> Any:
    if matrix.numel():
        try:
            left, values, right, info = routines(matrix).svd(matrix, with_vectors, full)
        except FloatingPointError as error:
            raise LinAlgError(f"linalg.svd: the algorithm failed because {error}") from None
        refuse_failure(info, "linalg.svd", "diverged")
    else:
        *batch, rows, columns = matrix.shape
        k = min(rows, columns)
        left = leading_axes(matrix, rows, rows if full else k)
        right = leading_axes(matrix, columns if full else k, columns)
        values = matrix.new_zeros((*batch, k), dtype=matrix.dtype.to_real())
    return (left, values, right) if with_vectors else values


def _reduced(vectors: Tensor, grad: Tensor | None, k: int) -> tuple[Tensor, Tensor | None]:
    """The first `k` vectors and their gradient. The others move just enough to stay orthogonal."""
    if vectors.shape[-1] == k:
        return vectors, grad
    first = vectors[..., :k]
    if grad is None:
        return first, None
    return first, grad[..., :k] - vectors[..., k:] @ (adjoint(grad[..., k:]) @ first)


def singular_backward(grads: Grads, left: Tensor, values: Tensor, right: Tensor) -> Tensor:
    """U^H dA V = (U^H dU) S + dS - S (V^H dV), which splits into a Hermitian and a skew part."""
    of_u, of_values, of_vh = grads
    k = values.shape[-1]
    u, of_u = _reduced(left, of_u, k)
    v, of_v = _reduced(adjoint(right), None if of_vh is None else adjoint(of_vh), k)
    vh = right[..., :k, :]
    if of_u is None and of_v is None:
        return _times_core(u, of_values, None) @ vh
    of_u, of_v = or_zeros(of_u, u), or_zeros(of_v, v)
    inner_u, inner_v = adjoint(u) @ of_u, vh @ of_v
    together, apart = inner_u + inner_v, _skew(inner_u - inner_v)
    _check_phase("linalg.svd", together)
    row = values.unsqueeze(-2)
    sums = row + values.unsqueeze(-1)
    mixing = _off_diagonal_ratio(_skew(together), _gaps(values)) + (
        apart / sums if u.is_complex() else _off_diagonal_ratio(apart, sums)
    )
    product = _times_core(u, of_values, mixing)
    if u.shape[-2] > k and grads[0] is not None:
        product = product + (of_u - u @ inner_u) / row
    if v.shape[-2] > k and grads[2] is not None:
        return product @ vh + u @ adjoint((of_v - v @ inner_v) / row)
    return product @ vh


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
