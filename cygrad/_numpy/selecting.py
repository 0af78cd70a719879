"""Reading and writing elements by index or by mask."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.operands import (
    along,
    cast,
    constant,
    detached,
    operand,
    positions,
    promote,
    refuse_array_target,
    write,
)
from cygrad._numpy.table import implements


def _in_range(indices: Tensor, length: int, mode: str) -> Tensor:
    indices = cast(indices, np.int64, "same_kind") if indices.numel() else indices.long()
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    if mode == "raise" or length == 0:
        return indices
    return indices % length if mode == "wrap" else indices.clamp(0, length - 1)


@implements("take", always=True)
def take(a: Tensor, indices: Tensor, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    a, axis = along(a, axis)
    found = a[(slice(None),) * axis + (_in_range(indices, a.shape[axis], mode).reshape(-1),)]
    return write(found.reshape((*a.shape[:axis], *indices.shape, *a.shape[axis + 1 :])), out)


@implements("take_along_axis", always=True)
def take_along_axis(arr: Tensor, indices: Tensor, axis: Any = -1) -> Tensor:
    arr, axis = along(arr, axis)
    if indices.ndim != arr.ndim:
        raise ValueError("the indices and the array must have the same number of dimensions")
    key = [constant(each) for each in np.indices(arr.shape, sparse=True)]
    key[axis] = _in_range(indices, arr.shape[axis], "raise")
    return arr[tuple(key)]


@implements("choose", always=True)
def choose(a: Tensor, choices: Any, out: Any = None, mode: str = "raise") -> Any:
    index, *options = ops.broadcast_tensors([_in_range(a, len(choices), mode), *promote(*choices)])
    if not index._is_batched() and ((index < 0) | (index >= len(options))).any():
        raise ValueError(f"an index is not among the {len(options)} choices")
    return write(ops.stack(options).gather(0, index.unsqueeze(0)).squeeze(0), out)


@implements("compress", always=True)
def compress(condition: Any, a: Tensor, axis: Any = None, out: Any = None) -> Any:
    a, axis = along(a, axis)
    chosen = np.compress(detached(condition), np.arange(a.shape[axis]))
    return write(a.index_select(axis, constant(chosen)), out)


@implements("extract")
def extract(condition: Any, arr: Tensor) -> Tensor:
    return compress(np.ravel(detached(condition)), arr)


def _overwrite(target: Any, values: Tensor, writer: Callable[[Any, Any], None]) -> None:
    """Let NumPy write the positions of the values, and then fetch them."""
    refuse_array_target(target, values)
    tensor = operand(target)
    sources = np.full(tuple(tensor.shape), -1)
    writer(sources, positions(values))
    if (sources >= 0).any():
        fetched = values.to(tensor.dtype).reshape(-1)[constant(sources.ravel())]
        write(ops.where(constant(sources >= 0), fetched.reshape(tensor.shape), tensor), target)


@implements("put", target="a")
def put(a: Any, ind: Any, v: Tensor, mode: Any = "raise") -> None:
    _overwrite(a, v, lambda into, what: np.put(into, detached(ind), what, mode))


@implements("put_along_axis", target="arr")
def put_along_axis(arr: Any, indices: Any, values: Tensor, axis: Any) -> None:
    places = detached(indices)
    _overwrite(arr, values, lambda into, what: np.put_along_axis(into, places, what, axis))


@implements("putmask", target="a")
def putmask(a: Any, mask: Any, values: Tensor) -> None:
    _overwrite(a, values, lambda into, what: np.putmask(into, detached(mask), what))


@implements("place", target="arr")
def place(arr: Any, mask: Any, vals: Tensor) -> None:
    _overwrite(arr, vals, lambda into, what: np.place(into, detached(mask), what))


@implements("fill_diagonal", target="a")
def fill_diagonal(a: Any, val: Tensor, wrap: bool = False) -> None:
    _overwrite(a, val, lambda into, what: np.fill_diagonal(into, what, wrap))


@implements("copyto", target="dst")
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    old = operand(dst)
    new = operand(src) if np.ndim(src) else promote(old, src)[1]
    while new.ndim > old.ndim and len(new) == 1:
        new = new[0]
    new = cast(new, old.dtype, casting).expand(old.shape)
    write(new if where is True else ops.where(cast(operand(where), bool, "safe"), new, old), dst)
