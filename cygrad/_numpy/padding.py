"""`np.pad`. Axes are padded in order, so each sees the padding of those before it."""

from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.operands import constant, detached, is_inexact, operand, require, span
from cygrad._numpy.table import implements

_STATISTICS = {"maximum": np.max, "minimum": np.min, "mean": np.mean, "median": np.median}
_OPTIONS = {
    **dict.fromkeys(_STATISTICS, "stat_length"),
    **dict.fromkeys(("reflect", "symmetric"), "reflect_type"),
    **dict.fromkeys(("edge", "wrap", "empty")),
    "constant": "constant_values",
    "linear_ramp": "end_values",
}


def _odd_reflection(x: Tensor, width: int, repeats_edge: bool) -> Tensor:
    """What follows `x` along its first dim, when it is turned about its end again and again."""
    length, skipped = len(x), int(not repeats_edge and len(x) > 1)
    while len(x) < length + width:
        x = ops.cat([x, 2 * x[-1:] - x.flip(0)[skipped:length]])
    return x[length : length + width]


def _beyond(x: Tensor, width: int, mode: str, option: Any) -> Tensor:
    """The padding that follows `x` along its first dim."""
    shape = (width, *x.shape[1:])
    if mode in ("constant", "empty"):
        return option.to(x.dtype).expand(shape)
    if mode in ("reflect", "symmetric"):
        return _odd_reflection(x, width, mode == "symmetric").to(x.dtype)
    if mode == "linear_ramp":
        shares = constant(np.arange(1, width + 1) / width).reshape((width,) + (1,) * (x.ndim - 1))
        edge = x[-1:] if is_inexact(x) else x[-1:].double()
        found = edge + (option - edge) * shares
        return (found if is_inexact(x) or x.dtype._name == "bool" else found.floor()).to(x.dtype)
    length = len(x) if option is None else min(int(option), len(x))
    statistic: Any = _STATISTICS[mode]
    found = operand(statistic(span(x, 0, len(x) - length, None), axis=0, keepdims=True))
    rounds = is_inexact(found) and not is_inexact(x) and x.dtype._name != "bool"
    return (found.round() if rounds else found).to(x.dtype).expand(shape)


@implements("pad")
def pad(array: Tensor, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Tensor:
    require(not callable(mode), "a function as the mode")
    if mode not in _OPTIONS or set(kwargs) - {_OPTIONS[mode]}:
        raise ValueError(f"pad has no mode {mode!r} with the arguments {sorted(kwargs)}")
    if isinstance(pad_width, dict):
        by_axis = {axis % array.ndim: np.broadcast_to(n, 2) for axis, n in pad_width.items()}
        pad_width = [by_axis.get(axis, (0, 0)) for axis in range(array.ndim)]
    widths = np.broadcast_to(detached(pad_width), (array.ndim, 2))
    if widths.dtype.kind not in "iu":
        raise TypeError("pad_width must hold integers")
    if (widths < 0).any():
        raise ValueError("pad_width must not be negative")
    option = kwargs.get(_OPTIONS[mode] or "")
    options: Any = [(None, None)] * array.ndim
    if mode in ("constant", "empty", "linear_ramp") or (mode in _STATISTICS and option is not None):
        options = operand(0 if option is None else option).expand(array.ndim, 2)
    found = array.clone()
    for dim, (before, after) in enumerate(widths.tolist()):
        if mode in ("edge", "wrap") or (mode in ("reflect", "symmetric") and option != "odd"):
            sources = np.pad(np.arange(found.shape[dim]), (before, after), mode)
            found = found.index_select(dim, constant(sources))
            continue
        x = found.movedim(dim, 0)
        if len(x) == 0 and (before or after) and mode not in ("constant", "empty"):
            raise ValueError(f"the mode {mode!r} cannot extend the empty axis {dim}")
        head = [_beyond(x.flip(0), before, mode, options[dim][0]).flip(0)] if before else []
        tail = [_beyond(x, after, mode, options[dim][1])] if after else []
        found = ops.cat([each.movedim(0, dim) for each in (*head, x, *tail)], dim)
    return found
