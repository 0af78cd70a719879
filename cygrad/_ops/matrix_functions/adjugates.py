"""The adjugate and its derivatives, which are those of the determinant, at any rank."""

import itertools
import math
from typing import Any

import numpy as np

from cygrad._core.dispatch.host import on_arrays
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.decompositions.array_routines import Array, quietly, spoil
from cygrad._ops.decompositions.lu_solvers import invert_factored
from cygrad._ops.decompositions.matrices import TwoGrads, adjoint, checked
from cygrad._ops.matrix_functions.determinants import det_factored


def _products_of_others(xp: Any, values: Array) -> Array:
    ones = xp.ones_like(values[..., :1])
    before = xp.concatenate([ones, values[..., :-1]], axis=-1).cumprod(axis=-1)
    after = xp.concatenate([ones, values[..., :0:-1]], axis=-1).cumprod(axis=-1)
    return before * after[..., ::-1]


def _by_svd(xp: Any, matrices: Array) -> Array:
    left, values, right = xp.linalg.svd(matrices)
    signs = xp.asarray(xp.linalg.det(left) * xp.linalg.det(right))
    others = _products_of_others(xp, values) * signs[..., None]
    return ((left * others.conj()[..., None, :]) @ right).conj().swapaxes(-1, -2)


def _scale_in_steps(xp: Any, inverses: Array, packed: Array, pivots: Array) -> Array:
    """By a determinant that is out of range, although the product may not be."""
    diagonals = packed.diagonal(axis1=-2, axis2=-1)
    sizes, swapped = abs(diagonals), pivots != xp.arange(1, pivots.shape[-1] + 1)
    signs = (xp.where(swapped, -diagonals, diagonals) / sizes).prod(axis=-1)
    root = xp.exp(xp.log(sizes.astype("float64")).sum(axis=-1) / 3)
    root = xp.minimum(root, float(np.finfo(sizes.dtype).max)).astype(sizes.dtype)
    for factor in (signs, root, root, root):
        inverses *= factor[..., None, None]
    return inverses


@quietly
def _times_determinant(
    xp: Any, inverses: Array, matrices: Array, packed: Array, pivots: Array, determinants: Array
) -> None:
    """Where there is no inverse, the SVD still gives the adjugate."""
    sizes, limits = abs(determinants), np.finfo(determinants.dtype)
    in_range = (sizes >= limits.tiny) & (sizes <= limits.max)
    if in_range.all() and xp.isfinite(inverses).all():
        inverses *= determinants[..., None, None]
        return
    finite = xp.isfinite(matrices).all(axis=(-2, -1))
    inverted = (xp.isfinite(inverses) & xp.isfinite(packed)).all(axis=(-2, -1))
    stepwise, singular = xp.asarray(inverted & ~in_range), xp.asarray(finite & ~inverted)
    inverses *= xp.where(stepwise, 1, determinants)[..., None, None]
    if stepwise.any():
        chosen = (each[stepwise] for each in (inverses, packed, pivots))
        inverses[stepwise] = _scale_in_steps(xp, *chosen)
    if singular.any():
        inverses[singular] = _by_svd(xp, matrices[singular])


def adjugate(matrix: Tensor) -> Tensor:
    packed, pivots, _ = ops._lu(matrix, True)
    given = matrix, packed, pivots, det_factored(packed, pivots)
    result = invert_factored(packed, pivots)
    on_arrays(_times_determinant, (result,), given)
    return result


def _lifts(xp: Any, matrices: Array, order: int) -> tuple[Array, list[float]]:
    """A matrix E that fills the nearly null space, and the values of t at which to take A + tE.

    The adjugate of A + tE is a polynomial in t of at most the degree rank(E), for every A. So
    it and all its derivatives at t = 0 follow exactly from invertible matrices.
    """
    left, values, right = xp.linalg.svd(matrices)
    noise = values[..., :1] * (4 * values.shape[-1] * float(np.finfo(values.dtype).eps))
    # Inverses magnify rounding by the last `order + 1` values, as far as they lie below the others.
    level = values[..., max(values.shape[-1] - order - 2, 0), None]
    most = max(int((values <= noise).sum(axis=-1).max()), order + 1)
    null = values <= xp.maximum(noise, level / (8 * (most + 2)))
    rank = int(null.sum(axis=-1).max())
    count = rank // 2 * 2 + 2
    smallest = xp.where(null, math.inf, values).min(axis=-1, keepdims=True)
    size = xp.where(xp.isinf(smallest), 1, xp.maximum(smallest, level))
    size = xp.maximum(size, noise * (4 * count))
    # Chebyshev's. An even number of them avoids zero.
    nodes = [math.cos(math.pi * (i + 0.5) / count) for i in range(count)] if rank else [0.0]
    return (left * (size * null)[..., None, :]) @ right, nodes


def _at_invertible(xp: Any, matrices: Array, directions: Array) -> Array:
    """With X = inv(A) E, it is det(A) M inv(A), for the mixed derivative M of adj(I + sum(t X)).

    Those along subsets of the directions follow in turn from (I + X) M = det(I + X) I, and from
    Jacobi's formula for the derivative of that determinant.
    """
    inverse, order = xp.linalg.inv(matrices), directions.shape[-3]
    turns = [inverse @ directions[..., i, :, :] for i in range(order)]
    ones = xp.eye(matrices.shape[-1], dtype=matrices.dtype)
    mixed: dict[tuple[int, ...], Array] = {(): ones}
    for size in range(1, order + 1):
        for subset in itertools.combinations(range(order), size):
            rests = [(turns[i], tuple(j for j in subset if j != i)) for i in subset]
            terms = [turn @ mixed[rest] if rest else turn for turn, rest in rests]
            trace = terms[0].diagonal(axis1=-2, axis2=-1).sum(axis=-1, keepdims=True)
            mixed[subset] = trace[..., None] * ones - sum(terms[1:], terms[0])
    scale = xp.asarray(xp.linalg.det(matrices))[..., None, None]
    return scale * (mixed[tuple(range(order))] @ inverse)


@quietly
def _differentiate(xp: Any, total: Array, matrices: Array, directions: Array) -> None:
    if not total.size:
        return
    finite = xp.isfinite(matrices).all(axis=(-2, -1))
    ones = xp.eye(matrices.shape[-1], dtype=matrices.dtype)
    matrices = xp.where(finite[..., None, None], matrices, ones)
    filler, nodes = _lifts(xp, matrices, directions.shape[-3])
    total[...] = 0
    for node in nodes:
        lagrange = math.prod(x / (x - node) for x in nodes if x != node)
        total += _at_invertible(xp, matrices + filler * node, directions) * lagrange
    spoil(xp, total, finite)


def derivative(matrix: Tensor, directions: Tensor) -> Tensor:
    """The mixed derivative of the adjugate along the directions, which are stacked in dim -3."""
    checked("linalg.det", matrix, square=True)
    return on_arrays(_differentiate, (matrix.new_empty(matrix.shape),), (matrix, directions))[0]


def derivative_backward(
    grad: Tensor, matrix: Tensor, directions: Tensor, for_matrix: bool, for_directions: bool
) -> TwoGrads:
    """The determinant's derivatives are symmetric in their directions, of which `grad` is one."""
    given, own = directions.unbind(-3), adjoint(grad)

    def along(*others: Tensor) -> Tensor:
        return adjoint(ops._adjugate_derivative(matrix, ops.stack([*others, own], -3)))

    of_directions = None
    if for_directions:
        each = [along(*given[:i], *given[i + 1 :]) for i in range(len(given))]
        of_directions = ops.stack(each, -3)
    return along(*given) if for_matrix else None, of_directions
