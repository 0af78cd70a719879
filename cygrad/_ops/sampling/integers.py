"""Ranges of integers, and drawing from them on a device that gives only random bits."""

from typing import Any

import numpy as np

from cygrad._core.dispatch.host import on_arrays
from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.generators import Generator, random_bits
from cygrad._core.tensor.tensor import Tensor

_BOOL, _INT64 = ops.dtypes["bool"], ops.dtypes["int64"]
_SPAN = 1 << 63  # How many values `random_bits` has.
_HARMLESS = 1 << 24  # Up to this many integers, a remainder favours none by more than 2 ** -39.


def check_range(low: int, high: int, dtype: DType | None) -> None:
    if low >= high:
        raise RuntimeError(f"randint expects 'from' to be less than 'to', but got {low} and {high}")
    if low < -_SPAN or high > _SPAN or (dtype is _BOOL and (low < 0 or high > 2)):
        raise RuntimeError(f"randint: the range [{low}, {high}) does not fit {dtype or 'int64'}")
    if dtype is not None and dtype is not _INT64:
        ops.full((), low, dtype=dtype), ops.full((), high - 1, dtype=dtype)  # They must fit.
        if low < 0 and not ops.empty(0, dtype=dtype).dtype.is_signed:
            raise RuntimeError(f"randint: {low} does not fit {dtype}")


def between(shape: Any, low: int, high: int, device: Any, generator: Generator | None) -> Tensor:
    count, bits = high - low, random_bits(shape, device, generator)
    if count > _SPAN:
        words = (bits << 1) | (random_bits(shape, device, generator) & 1)
        return words if count == 2 * _SPAN else ops._rehashed_into(words, low, high - 1)
    # Draws from the last, partial round of the range would favour its start.
    if count > _HARMLESS and _SPAN % count:
        bits = ops._rehashed_into(bits, 0, _SPAN - _SPAN % count - 1)
    return (bits if count == _SPAN else bits.remainder_(count)).add_(low)


def _rehash(xp: Any, out: Any, words: Any, first: int, last: int) -> None:
    out[...] = words
    flat = out.reshape(-1)
    (places,) = xp.nonzero((flat < first) | (flat > last))
    states = flat[places].view(np.uint64)
    while places.size:
        # The generator SplitMix64, of Steele, Lea and Flood.
        mixed = states = states + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
            mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
        flat[places] = drawn = (mixed >> np.uint64(first >= 0)).view(np.int64)
        outside = (drawn < first) | (drawn > last)
        places, states = places[outside], states[outside]


def rehashed_into(words: Tensor, first: int, last: int) -> Tensor:
    """Each random word outside the range seeds a stream, whose first word inside replaces it.

    So how much is taken from the generator does not depend on what was drawn.
    """
    if words.dtype is not ops.dtypes["int64"] or last - first < _SPAN // 2 - 1:
        raise RuntimeError("random words are int64, and a range must hold many of them")
    out = words.new_empty(words.shape)
    on_arrays(_rehash, (out,), (words,), first, last)
    return out
