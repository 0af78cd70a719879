"""Tensors that have tangents at several levels, for code that knows nothing of tangents."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.levels import Level
from cygrad._core.transforms.tangents import (
    dual_levels_in,
    hide_levels_from,
    set_tangent,
    tangent_of,
)


@contextmanager
def hiding(level: Level | None = None) -> Iterator[None]:
    """A block that sees no tangent of this level or a later one, or by default of any."""
    before = hide_levels_from(1 if level is None else level.id)
    try:
        yield
    finally:
        hide_levels_from(before)


def components(tensor: Tensor, levels: Sequence[Level]) -> list[Tensor]:
    """The value and every mixed tangent. They are to be used while `hiding`."""
    if not levels:
        return [tensor]
    with hiding(levels[-1]):
        tangent = tangent_of(tensor, levels[-1])
        tangent = ops.zeros_like(tensor) if tangent is None else tangent
        return components(tensor, levels[:-1]) + components(tangent, levels[:-1])


def assembled(parts: Iterator[Tensor], levels: Sequence[Level]) -> Tensor:
    """The inverse of `components`. It takes as many parts as it needs, which are new tensors."""
    if not levels:
        return next(parts)
    with hiding(levels[-1]):
        tensor = assembled(parts, levels[:-1])
        set_tangent(tensor, levels[-1], assembled(parts, levels[:-1]))
    return tensor


def linearly(function: Callable[[Tensor], Tensor], tensor: Tensor) -> Tensor:
    """A linear function of a tensor and of its tangents.

    A backward pass through the result does not see the tangents of what the function has saved. For
    a solve, one step of iterative refinement for each level makes that exact.
    """
    levels = dual_levels_in(tensor)
    with hiding():
        results = [ops._same_memory(function(each)) for each in components(tensor, levels)]
    return assembled(iter(results), levels)
