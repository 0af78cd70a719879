"""Entering and leaving a level of `vmap`. Results share memory, but are not views to autograd."""

from collections.abc import Sequence

from cygrad._core.levels import Level, level_id, levels_in, lift, lower
from cygrad._core.registry import ops
from cygrad._core.tensor import Tensor


def _with(tensor: Tensor, *levels: Level) -> tuple[Level, ...]:
    return tuple(sorted({*levels_in(tensor), *levels}, key=level_id))


def _moved(tensor: Tensor, source: int, destination: int) -> Tensor:
    return tensor if source == destination else tensor.movedim(source, destination)


def batch(tensor: Tensor, level: Level, dim: int) -> Tensor:
    own, levels = levels_in(tensor), _with(tensor, level)
    if level in own:
        raise RuntimeError(
            "vmap: the vmap staticmethod of a Function gave a result, or a derivative, that is "
            "still batched; it must compute the whole batch from its arguments alone"
        )
    return lift(_moved(lower(tensor, own), len(own) + dim, levels.index(level)), levels)


def unbatch(tensor: Tensor, level: Level, dim: int) -> Tensor:
    levels = _with(tensor, level)
    rest = tuple(each for each in levels if each is not level)
    return lift(_moved(lower(tensor, levels), levels.index(level), len(rest) + dim), rest)


def batched_like(tensor: Tensor, others: Sequence[object]) -> Tensor:
    """The tensor, expanded to every level that batches any of the others."""
    levels = levels_in([tensor, *others])
    return tensor if levels == levels_in(tensor) else ops._widen(tensor, levels)


def widen(tensor: Tensor, levels: tuple[Level, ...]) -> Tensor:
    levels = _with(tensor, *levels)
    return lift(lower(tensor, levels), levels)
