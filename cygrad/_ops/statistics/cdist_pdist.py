"""Distances between all rows of two matrices, without holding every difference at once."""

import math
from collections.abc import Iterator

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.copies.shapes import broadcast_shapes
from cygrad._ops.precision import peak_of, unit_near, widened
from cygrad._ops.reductions.norms import vector_norm_backward

_DIFFERENCES_AT_ONCE = 1 << 21
# A squared distance below this share of a squared length has lost that many bits to cancellation.
_CLOSE = 2.0**-10
# The most rows for which each mode still subtracts, which is slower and does not cancel.
_ROWS_TO_SUBTRACT = {
    "use_mm_for_euclid_dist_if_necessary": 25,
    "use_mm_for_euclid_dist": 0,
    "donot_use_mm_for_euclid_dist": math.inf,
}


def cdist(x1: Tensor, x2: Tensor, p: float, compute_mode: str) -> Tensor:
    if compute_mode not in _ROWS_TO_SUBTRACT:
        raise ValueError(f"{compute_mode} is not a valid value for compute_mode")
    if min(x1.ndim, x2.ndim) < 2 or x1.shape[-1] != x2.shape[-1]:
        raise RuntimeError(
            "cdist needs matrices with equally many columns, but got shapes "
            f"{list(x1.shape)} and {list(x2.shape)}"
        )
    if not x1.is_floating_point() or x1.dtype is not x2.dtype:
        raise RuntimeError(f"cdist needs one floating point dtype, not {x1.dtype} and {x2.dtype}")
    if not p >= 0:
        raise RuntimeError("cdist only supports non-negative p values")
    by_product = p == 2 and max(x1.shape[-2], x2.shape[-2]) > _ROWS_TO_SUBTRACT[compute_mode]
    order = p if x1.shape[-1] else 1  # Without columns, every order gives zero.
    first, second = widened(x1), widened(x2)
    if x1.shape[:-2] != x2.shape[:-2]:
        batch = broadcast_shapes(x1.shape[:-2], x2.shape[:-2])
        first, second = first.expand(*batch, -1, -1), second.expand(*batch, -1, -1)
    return ops._cdist(first, second, order, by_product).to(x1.dtype)


def pdist(rows: Tensor, p: float) -> Tensor:
    if rows.ndim != 2:
        raise RuntimeError(f"pdist only supports 2D tensors, got: {rows.ndim}D")
    if not p >= 0:
        raise RuntimeError("pdist only supports non-negative p values")
    return ops._pdist(widened(rows), p if rows.shape[-1] else 1).to(rows.dtype)


def unset_square(x1: Tensor, x2: Tensor) -> Tensor:
    return x1.new_empty((*x1.shape[:-1], x2.size(-2)))


def unset_condensed(rows: Tensor) -> Tensor:
    return rows.new_empty((*rows.shape[:-2], math.comb(rows.size(-2), 2)))


def _upper_places(rows: Tensor) -> Tensor:
    count = rows.size(-2)
    row, column = ops.triu_indices(count, count, 1, device=rows.device)
    return row * count + column


def condensed(rows: Tensor, p: float) -> Tensor:
    return ops._cdist(rows, rows, p, False).flatten(-2).index_select(-1, _upper_places(rows))


def condensed_backward(grad: Tensor, rows: Tensor, result: Tensor, p: float) -> Tensor:
    places, count = _upper_places(rows), rows.size(-2)

    def square(values: Tensor) -> Tensor:
        upper = values.new_zeros((*rows.shape[:-2], count * count)).index_copy(-1, places, values)
        upper = upper.view(*rows.shape[:-1], count)
        return upper + upper.mT

    return ops._cdist_backward(square(grad), rows, rows, square(result), p, False)


def _differences(x1: Tensor, x2: Tensor) -> Iterator[tuple[slice, Tensor]]:
    for_each_row = max(x2.numel(), 1)
    step = max(_DIFFERENCES_AT_ONCE // for_each_row, 1)
    for start in range(0, max(x1.shape[-2], 1), step):
        band = slice(start, start + step)
        yield band, x1[..., band, None, :] - x2.unsqueeze(-3)


def _joined(bands: list[Tensor]) -> Tensor:
    return bands[0] if len(bands) == 1 else ops.cat(bands, -2)


def _centred(x1: Tensor, x2: Tensor) -> tuple[Tensor, Tensor]:
    """Moving both sets changes no distance, and near the origin the products cancel less."""
    centre = x2.detach().mean(-2, True)
    centre = ops.where(centre.isfinite(), centre, 0)
    return x1 - centre, x2 - centre


def _squared_lengths(rows: Tensor) -> Tensor:
    return (rows * rows).sum(-1, True)


def _squared_distances(x1: Tensor, x2: Tensor, lengths1: Tensor, lengths2: Tensor) -> Tensor:
    left = ops.cat([-2 * x1, lengths1, ops.ones_like(lengths1)], -1)
    right = ops.cat([x2, ops.ones_like(lengths2), lengths2], -1)
    return left @ right.mT


def checked_distances(squares: Tensor, x1: Tensor, x2: Tensor, lengths1: Tensor) -> Tensor:
    """The roots of the squares that have neither cancelled nor left the range; the rest anew."""
    least = 2.0**-900 if squares.dtype.itemsize == 8 else 2.0**-90
    is_sound = (squares >= (lengths1 * _CLOSE).clamp_min(least)) & squares.isfinite()
    return ops.where(is_sound, squares.sqrt(), ops._cdist(x1, x2, 2, False))


def _by_product(x1: Tensor, x2: Tensor) -> Tensor:
    """The host subtracts the close pairs. Other devices multiply in float64."""
    if x1.is_cpu:
        near1, near2 = _centred(x1, x2)
        lengths1 = _squared_lengths(near1)
        squares = _squared_distances(near1, near2, lengths1, _squared_lengths(near2))
        return ops._checked_distances(squares, x1, x2, lengths1)
    unit = unit_near(ops.maximum(peak_of(x1, (-2, -1)), peak_of(x2, (-2, -1))).double())
    near1, near2 = _centred(x1 / unit, x2 / unit)
    squares = _squared_distances(near1, near2, _squared_lengths(near1), _squared_lengths(near2))
    return (squares.clamp_min_(0).sqrt_() * unit).to(x1.dtype)


def distances(x1: Tensor, x2: Tensor, p: float, by_product: bool) -> Tensor:
    if by_product:
        return _by_product(x1, x2)
    return _joined([ops._vector_norm(each, p, -1, False) for _, each in _differences(x1, x2)])


def distances_backward(
    grad: Tensor, x1: Tensor, x2: Tensor, result: Tensor, p: float, of_x2: bool
) -> Tensor:
    if of_x2:
        grad, x1, x2, result = grad.mT, x2, x1, result.mT
    pulls = (
        vector_norm_backward(grad[..., band, :], each, result[..., band, :], p, (-1,), False)
        for band, each in _differences(x1, x2)
    )
    return _joined([each.sum(-2) for each in pulls])


def cdist_backward(
    grad: Tensor,
    x1: Tensor,
    x2: Tensor,
    result: Tensor,
    p: float,
    by_product: bool,
    wants_x1: bool,
    wants_x2: bool,
) -> tuple[Tensor | None, Tensor | None]:
    if not by_product:
        return (
            ops._cdist_backward(grad, x1, x2, result, p, False) if wants_x1 else None,
            ops._cdist_backward(grad, x1, x2, result, p, True) if wants_x2 else None,
        )
    x1, x2 = _centred(x1, x2)
    pull = ops._ratio_or_zero(grad, result)
    return (
        x1 * pull.sum(-1, True) - pull @ x2 if wants_x1 else None,
        x2 * pull.mT.sum(-1, True) - pull.mT @ x1 if wants_x2 else None,
    )
