"""Linear maps of one dim in which each output is a weighted sum of a few inputs.

Average pooling, interpolation and padding with copies all apply one such map to each of the last
dims. A recipe names a map: a tuple of one of the functions here, by name, and its arguments.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.conversion import from_numpy
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops import fused
from cygrad._ops.precision import widened

Recipe = tuple[Any, ...]
# A row for each output: the inputs, their weights, and which of them take part.
Table = tuple[Any, Any, Any]


class Taps(NamedTuple):
    """Output `targets[i]` gets `weights[i]` times input `sources[i]`. Targets do not descend."""

    inputs: int
    outputs: int
    sources: Any
    targets: Any
    weights: Any
    copies: bool  # Each output is one input.


def _copies(sources: Any) -> Table:
    return sources[:, None], 1.0, True


def _spans(starts: Any, stops: Any) -> tuple[Any, Any]:
    sources = starts[:, None] + np.arange(np.max(stops - starts, initial=0))
    return sources, sources < stops[:, None]


def _padded(length: int, before: int, after: int, mode: str) -> Table:
    places = np.arange(-before, length + after)
    if mode == "reflect":
        return _copies(length - 1 - abs(length - 1 - abs(places)))
    if mode == "replicate":
        return _copies(places.clip(0, length - 1))
    first = max(-before, 0)
    return _copies(first + (places - first) % max(length - first - max(-after, 0), 1))


def _window_mean(
    length: int, count: int, width: int, step: int, pad: int, with_pad: bool, divisor: int | None
) -> Table:
    starts = np.arange(count) * step - pad
    stops = np.minimum(starts + width, length + pad)
    sources, used = _spans(np.maximum(starts, 0), np.minimum(stops, length))
    counts = (stops - starts)[:, None] if with_pad else used.sum(1, keepdims=True)
    return sources, 1 / (counts if divisor is None else divisor), used


def adaptive_spans(length: int, count: int) -> tuple[Any, Any]:
    """The inputs of each of `count` parts that cover `length`, and which of them take part."""
    edges = np.arange(count + 1) * length
    return _spans(edges[:-1] // max(count, 1), -(-edges[1:] // max(count, 1)))


def _adaptive_mean(length: int, count: int) -> Table:
    sources, used = adaptive_spans(length, count)
    return sources, 1 / used.sum(1, keepdims=True), used


def _snapped(values: Any) -> Any:
    """Products of a rounded ratio, with the whole numbers among them made exact."""
    whole = np.rint(values)
    return np.where(abs(values - whole) <= 2.0**-50 * abs(whole), whole, values)


def _nearest(length: int, count: int, ratio: float, shift: float) -> Table:
    places = _snapped((np.arange(count) + shift) * ratio)
    return _copies(np.minimum(places.astype(np.int64), length - 1))


def _cubic(distance: Any, a: float) -> Any:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    return np.where(distance <= 1, near, a * (distance - 1) * (distance - 2) ** 2)


def _interpolated(length: int, count: int, ratio: float, aligned: bool, cubic: bool) -> Table:
    shift = 0.0 if aligned else 0.5
    places = _snapped(2 * (np.arange(count) + shift) * ratio) / 2 - shift
    places = (places if cubic else places.clip(0, length - 1))[:, None]
    sources = np.floor(places).astype(np.int64) + (np.arange(-1, 3) if cubic else np.arange(2))
    distance = abs(sources - places)
    weights = _cubic(distance, -0.75) if cubic else 1 - distance
    return sources.clip(0, length - 1), weights, weights != 0


_FILTERS: dict[str, tuple[int, Callable[[Any], Any]]] = {
    "bilinear": (1, lambda distance: 1 - distance),
    "bicubic": (2, lambda distance: _cubic(distance, -0.5)),
    "lanczos": (3, lambda distance: np.sinc(distance) * np.sinc(distance / 3)),
}


def _filtered(length: int, count: int, ratio: float, mode: str) -> Table:
    """Interpolation whose filter widens as the image shrinks."""
    radius, response = _FILTERS[mode]
    centres, stretch = (np.arange(count) + 0.5) * ratio, max(ratio, 1.0)
    edges = [np.floor(centres + side * radius * stretch + 0.5) for side in (-1, 1)]
    sources, used = _spans(*(edge.astype(np.int64).clip(0, length) for edge in edges))
    distance = abs(sources + 0.5 - centres[:, None]) / stretch
    # Each filter is zero at whole distances, where rounding must not leave a weight for a NaN.
    whole = np.rint(distance)
    on_zero = (whole > 0) & (abs(distance - whole) * stretch <= 2.0**-48 * length)
    used &= (distance < radius) & ~on_zero
    weights = np.where(used, response(distance), 0)
    totals = weights.sum(1, keepdims=True)
    return sources, weights / np.where(totals == 0, 1, totals), used


_TABLES: dict[str, Callable[..., Table]] = {
    "padded": _padded,
    "window_mean": _window_mean,
    "adaptive_mean": _adaptive_mean,
    "nearest": _nearest,
    "interpolated": _interpolated,
    "filtered": _filtered,
}


@functools.lru_cache(256)
def _taps_of(recipe: Recipe, transposed: bool) -> Taps:
    sources, weights, used = np.broadcast_arrays(*_TABLES[recipe[0]](*recipe[1:]))
    inputs, outputs, targets = recipe[1], len(sources), used.nonzero()[0]
    sources, weights = sources[used], weights[used].astype(np.float64)
    if transposed:
        order = sources.argsort(kind="stable")
        inputs, outputs = outputs, inputs
        sources, targets, weights = targets[order], sources[order], weights[order]
    copies = np.array_equal(targets, np.arange(outputs)) and bool((weights == 1).all())
    return Taps(inputs, outputs, sources, np.ascontiguousarray(targets), weights, copies)


@functools.lru_cache(256)
def _compiled(recipes: tuple[Recipe, ...], transposed: bool) -> Any:
    return fused.Resampler([_taps_of(recipe, transposed)[:5] for recipe in recipes])


def resample(input: Tensor, recipes: tuple[Recipe, ...], transposed: bool) -> Tensor:
    """Apply one map, or its transpose, to each of the last dims."""
    if fused.takes(input):
        return _compiled(recipes, transposed).apply(input)
    output = input
    for dim, recipe in enumerate(recipes, input.ndim - len(recipes)):
        taps = _taps_of(recipe, transposed)
        output = output.index_select(dim, from_numpy(taps.sources).to(input.device))
        if taps.copies:
            continue
        output = widened(output)
        weights = from_numpy(taps.weights).to(input.device, output.dtype.to_real())
        terms = output * weights.view(-1, *[1] * (input.ndim - 1 - dim))
        shape = (*terms.shape[:dim], taps.outputs, *terms.shape[dim + 1 :])
        targets = from_numpy(taps.targets).to(input.device)
        output = ops._summed_at(terms, shape, (*[None] * dim, targets))
    return output.to(input.dtype)
