"""Reading an image at given coordinates, which run from -1 to 1 with the last dim's first."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.layer_arguments import check_floating, check_same_dtype
from cygrad._ops.precision import widened

# The decompositions take the points in parts, since each needs some hundred bytes for its corners.
_LEAST_POINTS, _MOST_PARTS = 1 << 18, 16


class _Tap(NamedTuple):
    """A pixel that points read along one dim. One that lies outside has zeros for all three."""

    offset: Tensor
    weight: Tensor
    slope: Any  # Of the weight, by the coordinate. None unless it is wanted.


def _inside(places: Tensor, length: int, padding: str, aligned: bool) -> tuple[Tensor, Any]:
    """Coordinates in pixels, brought in unless the padding is zeros, and the slope of that."""
    sign: Any = 1
    if padding == "zeros":
        return places, sign
    if padding == "reflection" and length > 1:
        low, span = (0.0, length - 1) if aligned else (-0.5, length)
        folded = (places - low).abs() % (2 * span)
        sign = ops.where((places < low) == (folded < span), -1, 1)
        places = ops.where(folded < span, folded, 2 * span - folded) + low
    within = (places > 0) & (places < length - 1)
    return ops.where(within, places, places.detach().clamp(0, length - 1)), within * sign


def _cubic_weights(t: Tensor) -> list[Tensor]:
    a, u = -0.75, 1 - t
    near, far = (((a + 2) * d - (a + 3)) * d * d + 1 for d in (t, u))
    return [a * t * u * u, near, far, a * u * t * t]


def _cubic_slopes(t: Tensor) -> list[Tensor]:
    a, u = -0.75, 1 - t
    near, far = ((3 * (a + 2) * d - 2 * (a + 3)) * d for d in (t, u))
    return [a * u * (u - 2 * t), near, -far, a * t * (2 * u - t)]


def _taps(
    coordinates: Tensor, length: int, pitch: int, how: tuple[str, str, bool], with_slopes: bool
) -> tuple[list[_Tap], Tensor]:
    """Along one dim. The mask is of the points that are nowhere, which read nothing."""
    mode, padding, aligned = how
    scale = (length - 1 if aligned else length) / 2
    places = (coordinates + 1) * scale - (0.0 if aligned else 0.5)
    lost = ~places.isfinite() if padding == "reflection" else places.isnan()
    places = ops.where(lost, 0, places)
    gain: Any
    if padding != "reflection":  # Further out nothing changes, and an infinity has no fraction.
        gain, places = (places >= -3) & (places <= length + 2), places.clamp(-3, length + 2)
    else:
        gain = 1
    if mode != "bicubic":
        places, sign = _inside(places, length, padding, aligned)
        gain = gain * sign
    below = places.detach().round() if mode == "nearest" else places.detach().floor()
    rest = places - below
    slopes: list[Any]
    if mode == "nearest":
        pixels, weights, slopes = [below], [ops.ones_like(below)], [0]
    elif mode == "bilinear":
        pixels, weights, slopes = [below, below + 1], [1 - rest, rest], [-1, 1]
    else:
        pixels = [_inside(below + step, length, padding, aligned)[0] for step in range(-1, 3)]
        weights, slopes = _cubic_weights(rest), _cubic_slopes(rest) if with_slopes else [0] * 4
    taps = []
    for place, weight, slope in zip(pixels, weights, slopes, strict=True):
        pixel = place.long()
        exists = (pixel >= 0) & (pixel < length) & ~lost
        rise = (exists * gain).to(rest.dtype) * (slope * scale) if with_slopes else None
        taps.append(_Tap(ops.where(exists, pixel * pitch, 0), ops.where(exists, weight, 0), rise))
    return taps, lost


def _parts(
    input: Tensor, grid: Tensor, how: tuple[str, str, bool], with_slopes: bool
) -> Iterator[tuple[slice, list[tuple[_Tap, ...]], Tensor]]:
    """For some points at a time: which they are, their corners, and which of them are nowhere."""
    points = grid.flatten(1, -2).unsqueeze(1)
    count = points.shape[2]
    step = max(_LEAST_POINTS // max(len(grid), 1), -(-count // _MOST_PARTS), 1)
    for start in range(0, max(count, 1), step):
        part, pitch, along = slice(start, start + step), 1, []
        lost: Any = False
        coordinates = widened(points[:, :, part]).unbind(-1)
        for each, length in zip(coordinates, input.shape[:1:-1], strict=True):
            taps, nowhere = _taps(each, length, pitch, how, with_slopes)
            along.append(taps)
            lost, pitch = nowhere | lost, pitch * length
        yield part, list(itertools.product(*along)), lost


def _index(corner: tuple[_Tap, ...], channels: int) -> Tensor:
    return sum((tap.offset for tap in corner[1:]), corner[0].offset).expand(-1, channels, -1)


def _weight(corner: tuple[_Tap, ...], sloping: int | None = None) -> Tensor:
    shares = [tap.slope if dim == sloping else tap.weight for dim, tap in enumerate(corner)]
    return functools.reduce(ops._joint_weight, shares)


def allocate(input: Tensor, grid: Tensor) -> Tensor:
    return input.new_empty((*input.shape[:2], *grid.shape[1:-1]))


def by_corners(input: Tensor, grid: Tensor, mode: str, padding: str, aligned: bool) -> Tensor:
    pixels, results = input.flatten(2), []
    for _, corners, lost in _parts(input, grid, (mode, padding, aligned), False):
        terms = (
            ops._weighted(pixels.gather(2, _index(corner, input.shape[1])), _weight(corner))
            for corner in corners
        )
        results.append(ops.where(lost, math.nan, sum(terms)).to(input.dtype))
    return ops.cat(results, 2).view(*input.shape[:2], *grid.shape[1:-1])


def _input_gradient(grad: Tensor, input: Tensor, grid: Tensor, how: Any) -> Tensor:
    totals = grad.new_zeros((*input.shape[:2], math.prod(input.shape[2:])))
    add = ops.scatter_add  # The first sum is a copy, which is batched as its terms are.
    for part, corners, _ in _parts(input, grid, how, False):
        for corner in corners:
            terms = ops._weighted(grad[:, :, part], _weight(corner))
            totals = add(widened(totals), 2, _index(corner, input.shape[1]), terms)
            add = ops.scatter_add_
    return totals.view(input.shape).to(input.dtype)


def _grid_gradient(grad: Tensor, input: Tensor, grid: Tensor, how: Any) -> Tensor:
    if how[0] == "nearest":
        return ops.zeros_like(grid)
    pixels, results = input.flatten(2), []
    for part, corners, lost in _parts(input, grid, how, True):
        given = widened(grad[:, :, part])
        totals: list[Any] = [0] * grid.shape[-1]
        for corner in corners:
            pull = ops._weighted(pixels.gather(2, _index(corner, input.shape[1])), given)
            pull = pull.sum(1, True)
            for dim, total in enumerate(totals):
                totals[dim] = total + ops._weighted(pull, _weight(corner, dim))
        slopes = ops.where(lost.unsqueeze(-1), math.nan, ops.stack(totals, -1))
        results.append(slopes.to(grid.dtype))
    return ops.cat(results, 2).view(grid.shape)


def by_corners_backward(
    grad: Tensor,
    input: Tensor,
    grid: Tensor,
    mode: str,
    padding: str,
    aligned: bool,
    for_input: bool,
    for_grid: bool,
) -> tuple[Tensor | None, Tensor | None]:
    arguments = grad.flatten(2), input, grid, (mode, padding, aligned)
    return (
        _input_gradient(*arguments) if for_input else None,
        _grid_gradient(*arguments) if for_grid else None,
    )


def _check(input: Tensor, grid: Tensor, mode: str, padding: str) -> None:
    if mode not in ("bilinear", "nearest", "bicubic"):
        raise ValueError(f"mode must be 'bilinear', 'nearest' or 'bicubic', but is {mode!r}")
    if padding not in ("zeros", "border", "reflection"):
        raise ValueError(f"padding_mode must be 'zeros', 'border' or 'reflection', not {padding!r}")
    check_floating("grid_sample", input)
    check_same_dtype("grid_sample", input, grid)
    if (
        input.ndim not in ((4,) if mode == "bicubic" else (4, 5))
        or (grid.ndim, grid.size(0), grid.size(-1)) != (input.ndim, len(input), input.ndim - 2)
        or 0 in input.shape[2:]
    ):
        raise RuntimeError(
            "grid_sample expects images, or volumes unless it is bicubic, and a grid of as many "
            f"dims and samples with a coordinate for each of their dims, but got shapes "
            f"{list(input.shape)} and {list(grid.shape)}"
        )


def grid_sample(
    input: Tensor, grid: Tensor, mode: str, padding: str, aligned: bool | None
) -> Tensor:
    _check(input, grid, mode, padding)
    return ops._grid_sample(input, grid, mode, padding, bool(aligned))


def affine_grid(theta: Tensor, size: tuple[int, ...], aligned: bool | None) -> Tensor:
    if not theta.is_floating_point():
        raise ValueError(f"Expected theta to have floating point type, but got {theta.dtype}")
    count = len(size) - 2
    if count not in (2, 3):
        raise NotImplementedError(f"affine_grid takes sizes of 4 or 5 dims, but got {list(size)}")
    if theta.shape != (size[0], count, count + 1) or min(size) <= 0:
        raise ValueError(
            f"affine_grid needs a positive size and a matrix of {count} by {count + 1} for each "
            f"sample, but got size {list(size)} and theta of shape {list(theta.shape)}"
        )
    *columns, grid = widened(theta).view(size[0], *[1] * count, count, count + 1).unbind(-1)
    for dim, (column, length) in enumerate(zip(columns, size[:1:-1], strict=True)):
        steps = ops.arange(1 - length, length, 2, device=theta.device).to(grid.dtype)
        steps = steps / (max(length - 1, 1) if aligned else length)
        grid = grid + column * steps.view(length, *[1] * (dim + 1))
    return grid.to(theta.dtype)
