"""Average pooling and resizing from operators, for a device that has no kernel for them.

Each applies a linear map to each of the last dims, in which a result is a weighted sum of adjacent
inputs. `kernels/nn/resampling.cpp` has the same maps.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.conversion import from_numpy
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.precision import widened
from cygrad._ops.resampling import planes

Ints = Sequence[int]


class Map(NamedTuple):
    """Result `i` reads from `starts[i]` up to `stops[i]`, and neither of them descends."""

    length: int
    starts: Any
    stops: Any
    weight: Callable[[Any, Any], Any] | None  # Of results and inputs. None is a weight of 1.

    def transposed(self) -> "Map":
        inputs, weight = np.arange(self.length), self.weight
        starts, stops = (edges.searchsorted(inputs, "right") for edges in (self.stops, self.starts))
        return Map(len(self.starts), starts, stops, weight and (lambda i, j: weight(j, i)))


def _window_mean(
    length: int, count: int, width: int, step: int, pad: int, with_pad: bool, divisor: int | None
) -> Map:
    begins = np.arange(count) * step - pad
    ends = np.minimum(begins + width, length + pad)
    starts, stops = np.maximum(begins, 0), np.minimum(ends, length)
    counts = np.full(count, divisor) if divisor else ends - begins if with_pad else stops - starts
    return Map(length, starts, stops, lambda i, _: 1 / counts[i])


def _adaptive_mean(length: int, count: int) -> Map:
    edges = np.arange(count + 1) * length
    starts, stops = edges[:-1] // count, -(-edges[1:] // count)
    return Map(length, starts, stops, lambda i, _: 1 / (stops[i] - starts[i]))


def _snapped(values: Any) -> Any:
    """Products of a rounded ratio, with the whole numbers among them made exact."""
    whole = np.rint(values)
    return np.where(abs(values - whole) <= 2.0**-50 * abs(whole), whole, values)


def _nearest(length: int, count: int, ratio: float, shift: float) -> Map:
    sources = np.minimum(_snapped((np.arange(count) + shift) * ratio).astype(np.int64), length - 1)
    return Map(length, sources, sources + 1, None)


def _cubic(distance: Any, a: float) -> Any:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    return np.where(distance <= 1, near, a * (distance - 1) * (distance - 2) ** 2)


def _interpolated(length: int, count: int, ratio: float, shift: float, cubic: bool) -> Map:
    places = _snapped(2 * (np.arange(count) + shift) * ratio) / 2 - shift
    places = places if cubic else places.clip(0, length - 1)
    taps = np.floor(places).astype(np.int64)[:, None] + np.arange(-int(cubic), 2 + cubic)
    distance, sources = abs(taps - places[:, None]), taps.clip(0, length - 1)
    weights = _cubic(distance, -0.75) if cubic else 1 - distance

    def weight(i: Any, j: Any) -> Any:  # An end stands for what lies beyond it too.
        return (weights[i] * (sources[i] == j[..., None])).sum(-1)

    return Map(length, sources[:, 0], sources[:, -1] + 1, weight)


_FILTERS: dict[str, tuple[int, Callable[[Any], Any]]] = {
    "bilinear": (1, lambda distance: 1 - distance),
    "bicubic": (2, lambda distance: _cubic(distance, -0.5)),
    "lanczos": (3, lambda distance: np.sinc(distance) * np.sinc(distance / 3)),
}


def _filtered(length: int, count: int, ratio: float, mode: str) -> Map:
    """Interpolation whose filter widens as the image shrinks."""
    radius, response = _FILTERS[mode]
    centres, stretch = (np.arange(count) + 0.5) * ratio, max(ratio, 1.0)
    edges = [centres + side * radius * stretch + 0.5 for side in (-1, 1)]
    starts, stops = (edge.clip(0, length).astype(np.int64) for edge in edges)
    sources = starts[:, None] + np.arange(np.max(stops - starts, initial=1))
    distance = abs(sources + 0.5 - centres[:, None]) / stretch
    # Each filter is zero at whole distances, where rounding must not leave a weight for a NaN.
    whole = np.rint(distance)
    on_zero = (whole > 0) & (abs(distance - whole) * stretch <= 2.0**-48 * length)
    used = (sources < stops[:, None]) & (distance < radius) & ~on_zero
    weights = np.where(used, response(distance), 0)
    totals = weights.sum(1, keepdims=True)
    weights /= np.where(totals == 0, 1, totals)
    last = weights.shape[1] - 1
    return Map(length, starts, stops, lambda i, j: weights[i, (j - starts[i]).clip(0, last)])


def _along_last(input: Tensor, taps: Map) -> Tensor:
    def uploaded(table: Any) -> Tensor:
        return from_numpy(np.ascontiguousarray(table)).to(input.device)

    count, widths = len(taps.starts), taps.stops - taps.starts
    if taps.weight is None and (widths == 1).all():
        return input.index_select(-1, uploaded(taps.starts))
    input = widened(input)
    total = None
    for group in planes.tap_groups(input, count, np.max(widths, initial=1)):
        sources = taps.starts[:, None] + np.array(group)
        weights = (sources < taps.stops[:, None]).astype(np.float64)
        sources = sources.clip(max=taps.length - 1)
        if taps.weight is not None:
            weights *= taps.weight(np.arange(count)[:, None], sources)
        terms = input.index_select(-1, uploaded(sources.ravel())).unflatten(-1, sources.shape)
        terms = ops._weighted(terms, uploaded(weights).to(input.dtype)).sum(-1)
        total = terms if total is None else total.add_(terms)
    assert total is not None
    return total


def _apply(input: Tensor, maps: Sequence[Map], transposed: bool) -> Tensor:
    maps = [each.transposed() if transposed else each for each in maps]
    output = input if input.is_floating_point() else input.float()
    # Those that shrink most go first, so that no partial result outgrows both ends.
    for dim in sorted(range(-len(maps), 0), key=lambda i: len(maps[i].starts) / maps[i].length):
        output = _along_last(output.movedim(dim, -1), maps[dim]).movedim(-1, dim)
    if not input.is_floating_point():
        output = output.round_().clamp_(0, 255)
    return output.to(input.dtype).contiguous()


def avg_pool(
    input: Tensor,
    lengths: Ints,
    size: Ints,
    kernel: Ints,
    stride: Ints,
    padding: Ints,
    with_pad: bool,
    divisor: int | None,
    transposed: bool,
) -> Tensor:
    maps = []
    for length, count, width, step, pad in zip(lengths, size, kernel, stride, padding, strict=True):
        maps.append(_window_mean(length, count, width, step, pad, with_pad, divisor))
        divisor = divisor and 1
    return _apply(input, maps, transposed)


def resize(
    input: Tensor,
    lengths: Ints,
    size: Ints,
    mode: str,
    aligned: bool,
    antialias: bool,
    ratio0: float,
    ratio1: float,
    ratio2: float,
    transposed: bool,
) -> Tensor:
    def map_of(length: int, count: int, ratio: float) -> Map:
        if mode in ("nearest", "nearest-exact"):
            return _nearest(length, count, ratio, 0.0 if mode == "nearest" else 0.5)
        if length == count and mode != "bicubic":
            return _nearest(length, count, 1.0, 0.0)
        if mode == "area":
            return _adaptive_mean(length, count)
        if antialias:
            return _filtered(length, count, ratio, mode)
        return _interpolated(length, count, ratio, 0.0 if aligned else 0.5, mode == "bicubic")

    if 0 in size or input.numel() == 0:
        return planes.empty(input, lengths if transposed else size).zero_()
    return _apply(input, [*map(map_of, lengths, size, (ratio0, ratio1, ratio2))], transposed)
