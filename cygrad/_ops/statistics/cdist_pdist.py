"""Distances between all rows of two matrices, without holding every difference at once."""

import math
from collections.abc import Iterator

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.levels import levels_in
from cygrad._ops.checks import anywhere
from cygrad._ops.copies.shapes import broadcast_shapes
from cygrad._ops.precision import peak_of, unit_near, widened
from cygrad._ops.reductions.norms import holds, vector_norm_backward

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
    return ops._cdist(widened(x1), widened(x2), order, by_product).to(x1.dtype)


def pdist(rows: Tensor, p: float) -> Tensor:
    if rows.ndim != 2:
        raise RuntimeError(f"pdist only supports 2D tensors, got: {rows.ndim}D")
    first, second = ops.triu_indices(len(rows), len(rows), 1, device=rows.device)
    return cdist(rows, rows, p, "donot_use_mm_for_euclid_dist")[first, second]


def _differences(x1: Tensor, x2: Tensor) -> Iterator[tuple[slice, Tensor]]:
    for_each_row = math.prod((*broadcast_shapes(x1.shape[:-2], x2.shape[:-2]), *x2.shape[-2:]))
    step = max(_DIFFERENCES_AT_ONCE // max(for_each_row, 1), 1)
    for start in range(0, max(x1.shape[-2], 1), step):
        band = slice(start, start + step)
        yield band, x1[..., band, None, :] - x2.unsqueeze(-3)


def _fits_at_once(x1: Tensor, x2: Tensor) -> bool:
    return x1.numel() * x2.numel() <= _DIFFERENCES_AT_ONCE * x1.size(-1)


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
    return (left @ right.mT).clamp_min_(0)


def _subtract_again(found: Tensor, close: Tensor, x1: Tensor, x2: Tensor) -> None:
    x1, x2 = (each.expand(*found.shape[:-2], -1, -1) for each in (x1, x2))
    for places in close.nonzero().split(max(_DIFFERENCES_AT_ONCE // x1.shape[-1], 1)):
        *batch, row, column = places.unbind(1)
        differences = x1[(*batch, row)] - x2[(*batch, column)]
        found[(*batch, row, column)] = ops._vector_norm(differences, 2, -1, False)


def _by_product(x1: Tensor, x2: Tensor) -> Tensor:
    """The host subtracts the close pairs. Where nothing can be looked at, float64 is used."""
    if x1.is_cpu and x2.numel() and not levels_in((x1, x2)):
        near1, near2 = _centred(x1, x2)
        lengths1, lengths2 = _squared_lengths(near1), _squared_lengths(near2)
        if holds(lengths1, near1, 2) and holds(lengths2, near2, 2):
            found = _squared_distances(near1, near2, lengths1, lengths2).sqrt_()
            limits = (lengths1 * _CLOSE).sqrt_()
            if anywhere(found.amin(-1, True) < limits):
                _subtract_again(found, found < limits, x1, x2)
            return found
        return distances(x1, x2, 2, False)
    unit = unit_near(ops.maximum(peak_of(x1, (-2, -1)), peak_of(x2, (-2, -1))).double())
    near1, near2 = _centred(x1 / unit, x2 / unit)
    squares = _squared_distances(near1, near2, _squared_lengths(near1), _squared_lengths(near2))
    return (squares.sqrt_() * unit).to(x1.dtype)


def distances(x1: Tensor, x2: Tensor, p: float, by_product: bool) -> Tensor:
    if by_product:
        return _by_product(x1, x2)
    if _fits_at_once(x1, x2):
        return ops._vector_norm(x1.unsqueeze(-2) - x2.unsqueeze(-3), p, -1, False)
    return ops.cat([ops._vector_norm(each, p, -1, False) for _, each in _differences(x1, x2)], -2)


def distances_backward(
    grad: Tensor, x1: Tensor, x2: Tensor, result: Tensor, p: float, by_product: bool
) -> Tensor:
    """The gradient of `x1`."""
    if by_product:
        x1, x2 = _centred(x1, x2)
        pull = ops._ratio_or_zero(grad, result)
        return x1 * pull.sum(-1, True) - pull @ x2
    if _fits_at_once(x1, x2):
        differences = x1.unsqueeze(-2) - x2.unsqueeze(-3)
        return vector_norm_backward(grad, differences, result, p, (-1,), False).sum(-2)
    bands = [
        vector_norm_backward(grad[..., band, :], each, result[..., band, :], p, (-1,), False).sum(
            -2
        )
        for band, each in _differences(x1, x2)
    ]
    return ops.cat(bands, -2)


def renorm(tensor: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    if tensor.ndim < 2 or not p > 0 or not maxnorm >= 0:
        raise RuntimeError(
            "renorm needs at least 2 dimensions, p > 0 and maxnorm >= 0, but got "
            f"{tensor.ndim}, {p} and {maxnorm}"
        )
    slices = tensor.movedim(dim, 0)
    norms = widened(slices).norm(p, tuple(range(1, tensor.ndim)), True)
    too_long = norms > maxnorm
    scale = ops.where(too_long, maxnorm / (ops.where(too_long, norms, 1) + 1e-7), 1)
    return (slices * scale).to(tensor.dtype).movedim(0, dim)
