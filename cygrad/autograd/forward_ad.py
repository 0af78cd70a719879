"""Forward mode by hand: tensors that carry a tangent through the operators."""

from contextlib import ContextDecorator
from typing import Any, NamedTuple

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.levels import Level
from cygrad._core.transforms.tangents import (
    dual_levels_in,
    hide_levels_from,
    separate_tangent,
    set_tangent,
    tangent_of,
)

__all__ = [
    "UnpackedDualTensor",
    "dual_level",
    "enter_dual_level",
    "exit_dual_level",
    "make_dual",
    "unpack_dual",
]
__dir__ = __all__.copy

_open_levels: list[Level] = []


class UnpackedDualTensor(NamedTuple):
    """A dual tensor's value, and its tangent or None."""

    primal: Tensor
    tangent: Tensor | None


def enter_dual_level() -> int:
    """Open a level of tangents, and return its number. Levels nest."""
    _open_levels.append(Level())
    return len(_open_levels) - 1


def exit_dual_level(*, level: int | None = None) -> None:
    """Close the innermost level, and drop its tangents."""
    if not _open_levels or level not in (None, len(_open_levels) - 1):
        raise RuntimeError("Trying to exit a forward AD level that was not the last one created.")
    _open_levels.pop().close()


class dual_level(ContextDecorator):
    """A block, or a decorator, inside which dual tensors can be made."""

    def __enter__(self) -> int:
        return enter_dual_level()

    def __exit__(self, *exc_info: Any) -> None:
        exit_dual_level()


def _numbered(level: int | None) -> Level:
    if not _open_levels or not 0 <= (level or 0) < len(_open_levels):
        raise RuntimeError(
            "Trying to create a dual Tensor for forward AD but no level exists, make sure to "
            "enter_dual_level() first."
        )
    return _open_levels[-1 if level is None else level]


def _refuse_inner_tangents(tensors: Any, level: Level) -> None:
    if any(each.id > level.id for each in dual_levels_in(tensors)):
        raise RuntimeError(
            "a tensor has a tangent at a later level than this one, which would be lost: make "
            "duals from the outermost level in, and unpack them from the innermost out"
        )


def _check_pair(primal: Tensor, tangent: Tensor, level: Level) -> None:
    for name, tensor in (("primal", primal), ("tangent", tangent)):
        if not (tensor.is_floating_point() or tensor.is_complex()):
            raise ValueError(f"Expected {name} to be floating point or complex: {tensor.dtype}")
    if tangent.is_complex() and not primal.is_complex():
        raise ValueError("a real primal cannot carry the imaginary part of a complex tangent")
    if tangent.shape != primal.shape:
        raise RuntimeError(
            "Trying to set a forward gradient that has a different size than that of the original "
            f"Tensor: {list(tangent.shape)} for {list(primal.shape)}"
        )
    if level in dual_levels_in((primal, tangent)):
        raise RuntimeError("the primal or the tangent already has a forward gradient at this level")
    _refuse_inner_tangents((primal, tangent), level)


def _join(primal: Tensor, tangent: Tensor, level: Level) -> Tensor:
    """For transforms: an alias, which is quicker to write to than a view, and needs `Loans`."""
    _check_pair(primal, tangent, level)
    dual: Tensor = ops._same_memory(primal)
    set_tangent(dual, level, tangent)
    return dual


def _split(dual: Tensor, level: Level, as_view: bool = False) -> UnpackedDualTensor:
    if level not in dual_levels_in(dual):
        return UnpackedDualTensor(dual, None)
    _refuse_inner_tangents(dual, level)
    hidden = hide_levels_from(level.id)
    try:
        primal = ops.alias(dual) if as_view else ops._same_memory(dual)
        if as_view:
            separate_tangent(primal, level, None)
        return UnpackedDualTensor(primal, tangent_of(dual, level))
    finally:
        hide_levels_from(hidden)


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """A view of `tensor` that carries `tangent`, by default at the last level.

    A write to either reaches the values and the history of both. `tensor` gets no tangent.
    """
    chosen = _numbered(level)
    if not (isinstance(tensor, Tensor) and isinstance(tangent, Tensor)):
        raise TypeError("make_dual takes two tensors")
    _check_pair(tensor, tangent, chosen)
    dual: Tensor = tensor.view(tensor.shape)
    separate_tangent(dual, chosen, tangent)
    return dual


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """A view of a tensor without its tangent at a level, and that tangent."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"unpack_dual takes a tensor, but got {type(tensor).__name__}")
    if not _open_levels or (level is not None and level < 0):
        return UnpackedDualTensor(tensor, None)
    return _split(tensor, _numbered(level), as_view=True)
