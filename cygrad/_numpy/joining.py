"""Joining and splitting, and inserting and deleting along an axis."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.operands import (
    along,
    axes_of,
    cast,
    constant,
    detached,
    operand,
    pick,
    positions,
    promote_arrays,
    span,
    write,
)
from cygrad._numpy.table import implements


def _parts(arrays: Any, dtype: Any, casting: Any) -> list[Tensor]:
    if dtype is None:
        dtype = promote_arrays(*arrays)[0].dtype
        casting = "unsafe" if casting == "same_kind" else casting
    return [cast(operand(each), dtype, casting) for each in arrays]


@implements("concatenate")
def concatenate(
    arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    parts = _parts(arrays, dtype, casting)
    if axis is None:
        parts, axis = [each.reshape(-1) for each in parts], 0
    if any(each.ndim == 0 for each in parts):
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    (axis,) = axes_of(parts[0], axis)
    if len({(each.ndim, *each.shape[:axis], *each.shape[axis + 1 :]) for each in parts}) > 1:
        shapes = [tuple(each.shape) for each in parts]
        raise ValueError(f"the shapes {shapes} may differ only along axis {axis}")
    return write(ops.cat(parts, axis), out, casting)


@implements("stack")
def stack(
    arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    parts = _parts(arrays, dtype, casting)
    if len({each.shape for each in parts}) > 1:
        raise ValueError("all arrays to stack must have the same shape")
    return write(ops.stack(parts, axis), out, casting)


@implements("vstack")
def vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Tensor:
    return concatenate([ops.atleast_2d(each) for each in _parts(tup, dtype, casting)])


@implements("hstack")
def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Tensor:
    parts = [ops.atleast_1d(each) for each in _parts(tup, dtype, casting)]
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1)


@implements("dstack")
def dstack(tup: Any) -> Tensor:
    return concatenate([ops.atleast_3d(each) for each in promote_arrays(*tup)], 2)


@implements("column_stack")
def column_stack(tup: Any) -> Tensor:
    return concatenate(
        [x.reshape(x.numel(), 1) if x.ndim < 2 else x for x in promote_arrays(*tup)], 1
    )


@implements("append")
def append(arr: Any, values: Any, axis: Any = None) -> Tensor:
    return concatenate([arr, values], axis)


@implements("block")
def block(arrays: Any) -> Tensor:
    pieces: list[Any] = []

    def numbered(item: Any) -> Any:
        if isinstance(item, (list, tuple)):
            return type(item)(map(numbered, item))
        start = sum(each.numel() for each in pieces)
        pieces.append(operand(item))
        return positions(pieces[-1]) + start

    places = np.block(numbered(arrays))
    return pick(concatenate(pieces, None), places)


@implements("insert")
def insert(arr: Tensor, obj: Any, values: Tensor, axis: Any = None) -> Tensor:
    places = np.insert(positions(arr), detached(obj), positions(values) + arr.numel(), axis)
    return pick(concatenate([arr, values.to(arr.dtype)], None), places)


@implements("delete")
def delete(arr: Tensor, obj: Any, axis: Any = None) -> Tensor:
    arr, axis = along(arr, axis)
    return arr.index_select(axis, constant(np.delete(np.arange(arr.shape[axis]), detached(obj))))


@implements("trim_zeros", always=True)
def trim_zeros(filt: Tensor, trim: str = "fb", axis: Any = None) -> Tensor:
    if not trim or set(trim.lower()) - set("fb"):
        raise ValueError(f"trim must be 'f', 'b' or 'fb', not {trim!r}")
    used = np.nonzero(np.atleast_1d(detached(filt)))
    for dim in axes_of(filt, axis):
        if not len(used[dim]):
            filt = span(filt, dim, 0)
            continue
        start = int(used[dim].min()) if "f" in trim.lower() else None
        filt = span(filt, dim, start, int(used[dim].max()) + 1 if "b" in trim.lower() else None)
    return filt


def _split(splitter: Any, ary: Tensor, sections: Any, axis: int) -> list[Tensor]:
    (axis,) = axes_of(ary, axis)
    runs = splitter(np.arange(ary.shape[axis]), detached(sections))
    return [ary.narrow(axis, run[0] if len(run) else 0, len(run)) for run in runs]


@implements("split", always=True)
def split(ary: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    return _split(np.split, ary, indices_or_sections, axis)


@implements("array_split", always=True)
def array_split(ary: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    return _split(np.array_split, ary, indices_or_sections, axis)


def _split_along(name: str, least: int, axis_for: Callable[[int], int]) -> None:
    @implements(name, always=True)
    def split_along(ary: Tensor, indices_or_sections: Any) -> list[Tensor]:
        if ary.ndim < least:
            raise ValueError(f"{name} needs at least {least} dimensions")
        return split(ary, indices_or_sections, axis_for(ary.ndim))


_split_along("hsplit", 1, lambda ndim: min(ndim - 1, 1))
_split_along("vsplit", 2, lambda ndim: 0)
_split_along("dsplit", 3, lambda ndim: 2)


@implements("unstack", always=True)
def unstack(x: Tensor, *, axis: int = 0) -> tuple[Tensor, ...]:
    return tuple(x.unbind(*axes_of(x, axis)))
