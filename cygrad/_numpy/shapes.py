"""Functions that give views, or the same elements in another arrangement."""

from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.operands import (
    along,
    axes_of,
    constant,
    detached,
    operand,
    outline,
    pick,
    positions,
    promote,
    require,
    span,
)
from cygrad._numpy.table import implements


def _reversed_axes(a: Tensor) -> Tensor:
    return a.permute(tuple(reversed(range(a.ndim))))


@implements("reshape", always=True)
def reshape(
    a: Tensor, shape: Any = None, order: Any = "C", *, newshape: Any = None, copy: Any = None
) -> Tensor:
    shape = outline(a).reshape(detached(newshape if shape is None else shape), order=order).shape
    if order == "A":
        order = "F" if _reversed_axes(a).is_contiguous() and not a.is_contiguous() else "C"
    if order == "F":
        return _reversed_axes(reshape(_reversed_axes(a), shape[::-1], copy=copy))
    found = (a.clone() if copy else a).reshape(shape)
    if copy is False and found._storage_id() != a._storage_id():
        raise ValueError(f"this tensor cannot take the shape {shape} without a copy")
    return found


@implements("ravel")
def ravel(a: Tensor, order: Any = "C") -> Tensor:
    if order == "K":
        return a.permute(sorted(range(a.ndim), key=lambda dim: -abs(a.stride()[dim]))).reshape(-1)
    return reshape(a, -1, order)


@implements("transpose", always=True)
def transpose(a: Tensor, axes: Any = None) -> Tensor:
    if axes is not None and len(axes) != a.ndim:
        raise ValueError(f"the axes {axes} do not match {a.ndim} dimensions")
    return _reversed_axes(a) if axes is None else a.permute(axes_of(a, axes))


@implements("matrix_transpose linalg.matrix_transpose")
def matrix_transpose(x: Tensor) -> Tensor:
    if x.ndim < 2:
        raise ValueError(f"a matrix has at least 2 dimensions, but this has {x.ndim}")
    return x.mT


@implements("swapaxes", always=True)
def swapaxes(a: Tensor, axis1: int, axis2: int) -> Tensor:
    return a.transpose(*axes_of(a, axis1), *axes_of(a, axis2))


@implements("moveaxis", always=True)
def moveaxis(a: Tensor, source: Any, destination: Any) -> Tensor:
    return a.movedim(axes_of(a, source), axes_of(a, destination))


@implements("rollaxis", always=True)
def rollaxis(a: Tensor, axis: int, start: int = 0) -> Tensor:
    labelled = np.broadcast_to(False, tuple(range(a.ndim)))
    return a.permute(np.rollaxis(labelled, axis, start).shape)


@implements("squeeze", always=True)
def squeeze(a: Tensor, axis: Any = None) -> Tensor:
    return a.reshape(np.squeeze(outline(a), axis).shape)


@implements("expand_dims")
def expand_dims(a: Tensor, axis: Any) -> Tensor:
    return a.reshape(np.expand_dims(outline(a), axis).shape)


def _at_least(name: str) -> None:
    @implements(name)
    def at_least(*arys: Any) -> Any:
        found = tuple(getattr(ops, name)(operand(each)) for each in arys)
        return found[0] if len(found) == 1 else found


for _name in ("atleast_1d", "atleast_2d", "atleast_3d"):
    _at_least(_name)


@implements("broadcast_to")
def broadcast_to(array: Tensor, shape: Any, subok: Any = False) -> Tensor:
    return array.expand(np.broadcast_to(outline(array), shape, subok).shape)


@implements("broadcast_arrays")
def broadcast_arrays(*args: Any, subok: Any = False) -> tuple[Tensor, ...]:
    tensors = [operand(each) for each in args]
    shape = np.broadcast_arrays(*map(outline, tensors), subok=subok)[0].shape
    return tuple(each.expand(shape) for each in tensors)


@implements("flip", always=True)
def flip(m: Tensor, axis: Any = None) -> Tensor:
    for dim in axes_of(m, axis):
        m = span(m, dim, None, None, -1)
    return m


@implements("fliplr")
def fliplr(m: Tensor) -> Tensor:
    return flip(m, 1)


@implements("flipud")
def flipud(m: Tensor) -> Tensor:
    return flip(m, 0)


@implements("rot90")
def rot90(m: Tensor, k: int = 1, axes: Any = (0, 1)) -> Tensor:
    np.rot90(outline(m), k, axes)
    for _ in range(k % 4):
        m = swapaxes(flip(m, axes[1]), *axes)
    return m


@implements("roll")
def roll(a: Tensor, shift: Any, axis: Any = None) -> Tensor:
    if axis is None:
        return roll(a.reshape(-1), shift, 0).reshape(a.shape)
    pairs = [(int(n), *axes_of(a, dim)) for n, dim in np.broadcast(detached(shift), axis)]
    return a.roll(*zip(*pairs, strict=True)) if pairs else a.clone()


@implements("tile")
def tile(A: Tensor, reps: Any) -> Tensor:
    return A.tile(np.atleast_1d(detached(reps)).tolist())


@implements("repeat", always=True)
def repeat(a: Tensor, repeats: Any, axis: Any = None) -> Tensor:
    a, axis = along(a, axis)
    return a.index_select(axis, constant(np.arange(a.shape[axis]).repeat(detached(repeats))))


@implements("resize")
def resize(a: Tensor, new_shape: Any) -> Tensor:
    places = np.resize(positions(a), new_shape)
    return pick(a, places) if a.numel() else a.new_zeros(places.shape)


@implements("lib.stride_tricks.sliding_window_view")
def sliding_window_view(
    x: Tensor, window_shape: Any, axis: Any = None, *, subok: Any = False, writeable: Any = False
) -> Tensor:
    require(not writeable, "writeable=True")
    np.lib.stride_tricks.sliding_window_view(outline(x), window_shape, axis, subok=subok)
    dims = range(x.ndim) if axis is None else [dim % x.ndim for dim in np.atleast_1d(axis)]
    for dim, length in zip(dims, np.atleast_1d(window_shape), strict=True):
        x = x.unfold(dim, length, 1)
    return x


@implements("diagonal")
def diagonal(a: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return a.diagonal(offset, *axes_of(a, (axis1, axis2)))


@implements("diag")
def diag(v: Tensor, k: int = 0) -> Tensor:
    if v.ndim not in (1, 2):
        raise ValueError(f"diag takes a vector or a matrix, not {v.ndim} dimensions")
    return ops.diag_embed(v, k) if v.ndim == 1 else v.diagonal(k)


@implements("diagflat")
def diagflat(v: Tensor, k: int = 0) -> Tensor:
    return ops.diagflat(v, k)


@implements("tril")
def tril(m: Tensor, k: int = 0) -> Tensor:
    return ops.tril(m.expand(len(m), -1) if m.ndim == 1 else m, k)


@implements("triu")
def triu(m: Tensor, k: int = 0) -> Tensor:
    return ops.triu(m.expand(len(m), -1) if m.ndim == 1 else m, k)


@implements("meshgrid")
def meshgrid(
    *xi: Any, copy: Any = True, sparse: Any = False, indexing: Any = "xy"
) -> tuple[Tensor, ...]:
    tensors = [operand(each) for each in xi]
    lines = np.meshgrid(*map(outline, tensors), copy=False, sparse=True, indexing=indexing)
    grids = tuple(each.reshape(line.shape) for each, line in zip(tensors, lines, strict=True))
    grids = grids if sparse else broadcast_arrays(*grids)
    return tuple(each.clone() for each in grids) if copy else grids


@implements("apply_along_axis")
def apply_along_axis(func1d: Any, axis: int, arr: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    (axis,) = axes_of(arr, axis)
    moved = arr.movedim(axis, -1)
    if 0 in moved.shape[:-1]:
        raise ValueError("cannot apply a function along an axis when another has no elements")
    rows = moved.unsqueeze(0).flatten(0, -2)
    found = ops.stack(promote(*(func1d(row, *args, **kwargs) for row in rows)))
    made = range(found.ndim - 1)
    found = found.reshape((*moved.shape[:-1], *found.shape[1:]))
    return found.movedim([arr.ndim - 1 + dim for dim in made], [axis + dim for dim in made])


@implements("apply_over_axes")
def apply_over_axes(func: Any, a: Tensor, axes: Any) -> Tensor:
    for axis in axes_of(a, axes):
        found = operand(func(a, axis))
        if found.ndim not in (a.ndim, a.ndim - 1):
            raise ValueError("the function must keep the axis or remove it")
        a = found if found.ndim == a.ndim else found.unsqueeze(axis)
    return a
