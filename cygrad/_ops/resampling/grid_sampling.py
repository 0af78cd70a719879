"""Reading an image at given coordinates, which run from -1 to 1 with the last dim's first."""

import itertools
import math

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.layer_arguments import check_floating, check_same_dtype
from cygrad._ops.precision import widened


def _inside(places: Tensor, length: int, padding: str, aligned: bool) -> Tensor:
    """Brings coordinates in pixels into the image, unless it is padded with zeros."""
    if padding == "zeros":
        return places
    if padding == "reflection" and length > 1:
        low, span = (0.0, length - 1) if aligned else (-0.5, length)
        folded = (places - low).abs() % (2 * span)
        places = ops.where(folded < span, folded, 2 * span - folded) + low
    return ops.where(places >= length - 1, length - 1, ops.where(places > 0, places, 0))


def _cubic_weights(t: Tensor) -> list[Tensor]:
    a, u = -0.75, 1 - t
    near, far = (((a + 2) * d - (a + 3)) * d * d + 1 for d in (t, u))
    return [a * t * u * u, near, far, a * u * t * t]


def _neighbours(
    coordinates: Tensor, length: int, mode: str, padding: str, aligned: bool
) -> list[tuple[Tensor, Tensor, Tensor]]:
    """For each pixel that is read along one dim: its index, whether it exists, and its weight."""
    scale = (length - 1 if aligned else length) / 2
    places = (coordinates + 1) * scale - (0.0 if aligned else 0.5)
    # A point that is nowhere must show in the result, and not pass for one outside.
    lost = ~places.isfinite() if padding == "reflection" else places.isnan()
    if mode != "bicubic":
        places = _inside(places, length, padding, aligned)
    elif padding != "reflection":  # Further out nothing changes, and an infinity has no fraction.
        places = places.clamp(-3, length + 2)
    if mode == "nearest":  # The weight is 1, but gives the grid its gradient of zero.
        pixels, weights = [places.detach().round()], [1 + places.sign() * 0]
    else:
        floor = places.detach().floor()
        rest = places - floor
        pixels, weights = [floor, floor + 1], [1 - rest, rest]
        if mode == "bicubic":
            pixels = [_inside(floor + step, length, padding, aligned) for step in range(-1, 3)]
            weights = _cubic_weights(rest)
    present = [(pixel >= 0) & (pixel < length) for pixel in pixels]
    outside = ops.where(lost, math.nan, places.new_zeros(()))
    return [
        (ops.where(exists, pixel, 0).long(), exists, ops.where(exists & ~lost, weight, outside))
        for pixel, exists, weight in zip(pixels, present, weights, strict=True)
    ]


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
    samples, channels, *lengths = input.shape
    points = math.prod(grid.shape[1:-1])
    coordinates = widened(grid).reshape(samples, 1, points, len(lengths)).unbind(-1)[::-1]
    neighbours = [
        _neighbours(each, length, mode, padding, bool(aligned))
        for each, length in zip(coordinates, lengths, strict=True)
    ]
    # What lies outside reads a zero after the last pixel, which an infinity cannot spoil.
    pixels = ops.constant_pad_nd(widened(input).flatten(2), (0, 1))
    terms = []
    for corner in itertools.product(*neighbours):
        index, exists, weight = corner[0]
        for length, (place, present, share) in zip(lengths[1:], corner[1:], strict=True):
            index, exists = index * length + place, exists & present
            weight = ops._joint_weight(weight, share)
        index = ops.where(exists, index, math.prod(lengths)).expand(samples, channels, points)
        terms.append(ops._weighted(pixels.gather(2, index), weight))
    return sum(terms[1:], terms[0]).view(samples, channels, *grid.shape[1:-1]).to(input.dtype)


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
