"""Factorisations of CuPy's or NumPy's arrays, as host launches, where there is no native kernel.

Each fills its first arrays. CuPy hides the status of a solver, so what fails there, or is not
finite, is done again in plain arithmetic or by NumPy.
"""

import importlib
import math
import warnings
from typing import Any

import numpy as np

from cygrad._ops.decompositions.matrices import NOT_FINITE

Array = Any
# As a kernel does, these divide by zero in silence.
quietly = np.errstate(all="ignore")


def _attempt(xp: Any, name: str, matrices: Array, **options: Any) -> Any:
    """The results of a function of `xp.linalg`, or None if it fails."""
    function, matrices = getattr(xp.linalg, name), xp.ascontiguousarray(matrices)
    try:
        if xp is np:
            return function(matrices, **options)
        with importlib.import_module("cupyx").errstate(linalg="raise"):
            return function(matrices, **options)
    except np.linalg.LinAlgError:
        return None


def _fill(xp: Any, outputs: list[Array], name: str, matrices: Array, **options: Any) -> bool:
    """Whether the function succeeded, on the device or else on the host."""
    found = _attempt(xp, name, matrices, **options)
    if found is None and xp is not np:
        found = _attempt(np, name, matrices.get(), **options)
    if found is not None:
        for output, each in zip(outputs, found if len(outputs) > 1 else [found], strict=True):
            output[...] = xp.asarray(each)
    return found is not None


def _gpu_solvers() -> Any:
    return importlib.import_module("cupyx.scipy.linalg")


def _stacked(xp: Any, matrices: Array) -> Array:
    return xp.ascontiguousarray(matrices).reshape(-1, *matrices.shape[-2:])


def _diagonals(matrices: Array) -> Array:
    return matrices.diagonal(axis1=-2, axis2=-1)


def _first(xp: Any, mask: Array) -> Array:
    """The position of the first true element counted from 1, or 0."""
    return xp.where(mask.any(axis=-1), mask.argmax(axis=-1) + 1, 0)


def finite_part(xp: Any, matrices: Array) -> tuple[Array, Array]:
    """Which matrices are finite, and the batch with zeros for the others."""
    finite = xp.isfinite(matrices).all(axis=(-2, -1))
    return finite, xp.where(finite[..., None, None], matrices, 0)


def spoil(xp: Any, array: Array, finite: Array) -> None:
    """Fill with NaN what belongs to the matrices that are not finite."""
    nan = complex(math.nan, math.nan) if array.dtype.kind == "c" else math.nan
    array[...] = xp.where(finite[(..., *[None] * (array.ndim - finite.ndim))], array, nan)


@quietly
def cholesky(xp: Any, lower: Array, info: Array, matrices: Array) -> None:
    info[...] = 0
    if not matrices.size:
        return
    found = _attempt(xp, "cholesky", matrices) if xp.isfinite(xp.tril(matrices)).all() else None
    if found is None or xp.isnan(_diagonals(found)).any():
        found = matrices.copy()
        for i in range(matrices.shape[-1]):
            corner, below = found[..., i : i + 1, i : i + 1], found[..., i + 1 :, i : i + 1]
            root = xp.sqrt(xp.where(corner.real > 0, corner.real, math.nan))
            corner[...] = root
            below /= root
            rest = found[..., i + 1 :, i + 1 :]
            rest -= below * below.conj().swapaxes(-1, -2)
        found = xp.tril(found)
        info[...] = _first(xp, xp.isnan(_diagonals(found)))
    lower[...] = found


@quietly
def solve_triangular(
    xp: Any, solution: Array, matrices: Array, rhs: Array, upper: bool, unit: bool
) -> None:
    if not rhs.size:
        return
    if xp is not np:
        stacks = [_stacked(xp, each) for each in (matrices, rhs)]
        stacks = [each[0] if len(each) == 1 else each for each in stacks]
        found = _gpu_solvers().solve_triangular(*stacks, lower=not upper, unit_diagonal=unit)
        solution[...] = found.reshape(rhs.shape)
        # Only a zero in the solution can hide a NaN or an infinity of the matrix.
        if xp.isfinite(found).all() and (found.all() or xp.isfinite(matrices).all()):
            return
    solution[...] = rhs
    rows = range(matrices.shape[-1])
    for i in reversed(rows) if upper else rows:
        here, later = slice(i, i + 1), slice(i) if upper else slice(i + 1, None)
        row, rest = solution[..., here, :], solution[..., later, :]
        if not unit:
            row /= matrices[..., here, here]
        rest -= matrices[..., later, here] * row


def _eliminate(xp: Any, packed: Array, pivot: bool) -> Array:
    """Factor a stack in place, a column of every matrix at a time. Returns the row swaps."""
    each, steps = xp.arange(len(packed)), min(packed.shape[1:])
    swaps = xp.tile(xp.arange(steps), (len(packed), 1))
    for step in range(steps):
        if pivot:
            column = packed[:, step:, step]
            other = (abs(column.real) + abs(column.imag)).argmax(axis=-1) + step
            swaps[:, step], chosen = other, packed[each, other]
            packed[each, other] = packed[:, step].copy()
            packed[:, step] = chosen
        row, below = packed[:, step : step + 1], packed[:, step + 1 :, step : step + 1]
        corner, rest = row[..., step : step + 1], packed[:, step + 1 :, step + 1 :]
        below[...] = xp.where((below == 0) & (corner == 0), 0, below / corner)
        rest -= below * row[..., step + 1 :]
    return swaps


@quietly
def lu(xp: Any, factors: Array, pivots: Array, info: Array, matrices: Array, pivot: bool) -> None:
    info[...] = 0
    if not matrices.size:
        return
    packed = _stacked(xp, matrices).copy()
    # CuPy factors one matrix at a time, so for many small ones a loop over columns is shorter.
    few = len(packed) <= 2 * min(packed.shape[1:])
    if xp is not np and pivot and few and xp.isfinite(packed).all():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of singular matrices, which the status reports.
            found = [_gpu_solvers().lu_factor(each, check_finite=False) for each in packed]
        packed, swaps = (xp.stack(list(each)) for each in zip(*found, strict=True))
    else:
        swaps = _eliminate(xp, packed, pivot)
    factors[...] = packed.reshape(factors.shape)
    pivots[...] = swaps.reshape(pivots.shape) + 1
    info[...] = _first(xp, _diagonals(factors) == 0)


def row_order(xp: Any, orders: Array, pivots: Array, inverse: bool) -> None:
    """On the host."""
    rows, steps = orders.shape[-1], pivots.shape[-1]
    swaps = pivots.reshape(math.prod(pivots.shape[:-1]), steps) - 1
    if steps > rows or ((swaps < 0) | (swaps >= rows)).any():
        raise RuntimeError(f"there must be at most {rows} pivots, each between 1 and {rows}")
    order, each = np.tile(np.arange(rows), (len(swaps), 1)), np.arange(len(swaps))
    for step in reversed(range(steps)) if inverse else range(steps):
        other = swaps[:, step]
        order[each, other], order[:, step] = order[:, step].copy(), order[each, other]
    orders[...] = order.reshape(orders.shape)


def reflectors(xp: Any, packed: Array, scales: Array, matrices: Array) -> None:
    """On the host."""
    if matrices.size:
        packed.mT[...], scales[...] = np.linalg.qr(matrices, "raw")


def qr(xp: Any, q: Array, r: Array, matrices: Array, complete: bool) -> None:
    if not matrices.size:
        q[...] = xp.eye(*q.shape[-2:], dtype=q.dtype)
    elif not _fill(xp, [q, r], "qr", matrices, mode="complete" if complete else "reduced"):
        raise RuntimeError("linalg.qr: the library refused the matrices")


def eigh(xp: Any, values: Array, vectors: Array, info: Array, matrices: Array) -> None:
    info[...] = 0
    if not matrices.size:
        return
    finite, matrices = finite_part(xp, xp.tril(matrices))
    name, outputs = ("eigh", [values, vectors]) if vectors.size else ("eigvalsh", [values])
    info[...] = not _fill(xp, outputs, name, matrices, UPLO="L")
    for each in outputs:
        spoil(xp, each, finite)


def svd(
    xp: Any, left: Array, values: Array, right: Array, info: Array, matrices: Array, full: bool
) -> None:
    info[...] = 0
    if not matrices.size:
        for each in (left, right):
            each[...] = xp.eye(*each.shape[-2:], dtype=each.dtype)
        return
    finite, matrices = finite_part(xp, matrices)
    outputs = [left, values, right] if left.size else [values]
    done = _fill(xp, outputs, "svd", matrices, full_matrices=full, compute_uv=left.size > 0)
    info[...] = xp.where(finite, int(not done), NOT_FINITE)
    for each in outputs:
        spoil(xp, each, finite)
