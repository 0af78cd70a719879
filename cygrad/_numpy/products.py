"""Products and contractions. Unlike cygrad's own, they promote_arrays their operands' dtypes."""

import string
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.folds import reduced
from cygrad._numpy.operands import cast, operand, promote_arrays, require, write
from cygrad._numpy.shapes import diagonal
from cygrad._numpy.table import implements
from cygrad._numpy.ufunc_table import matmul, vecdot


def _factors(a: Any, b: Any) -> list[Tensor]:
    """Unlike in a ufunc, a Python integer counts as an int64 here."""
    return promote_arrays(*(np.int64(each) if type(each) is int else each for each in (a, b)))


@implements("tensordot linalg.tensordot")
def tensordot(a: Any, b: Any, axes: Any = 2) -> Tensor:
    if not isinstance(axes, (int, np.integer)):
        axes = [np.atleast_1d(each).tolist() for each in axes]
    return ops.tensordot(*promote_arrays(a, b), axes if isinstance(axes, list) else int(axes))


@implements("dot")
def dot(a: Any, b: Any, out: Any = None) -> Any:
    a, b = _factors(a, b)
    if a.ndim == 0 or b.ndim == 0:
        return write(a * b, out)
    if a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"the shapes {tuple(a.shape)} and {tuple(b.shape)} are not aligned")
    return write(matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2)), out)


@implements("inner")
def inner(a: Any, b: Any) -> Tensor:
    a, b = _factors(a, b)
    return ops.inner(a, b) if a.ndim and b.ndim else a * b


@implements("vdot")
def vdot(a: Tensor, b: Tensor) -> Tensor:
    return dot(a.conj().reshape(-1), b.reshape(-1))


@implements("outer")
def outer(a: Any, b: Any, out: Any = None) -> Any:
    return write(ops.outer(*(each.reshape(-1) for each in _factors(a, b))), out)


@implements("kron")
def kron(a: Any, b: Any) -> Tensor:
    return ops.kron(*_factors(a, b))


@implements("cross")
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None
) -> Tensor:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = promote_arrays(a, b)
    a, b = a.movedim(axisa, -1), b.movedim(axisb, -1)
    if {a.shape[-1], b.shape[-1]} - {2, 3}:
        raise ValueError("a cross product needs vectors of length 2 or 3")
    if a.shape[-1] == b.shape[-1] == 2:
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    spatial = [ops.constant_pad_nd(each, (0, 3 - each.shape[-1])) for each in (a, b)]
    return ops.linalg_cross(*ops.broadcast_tensors(spatial)).movedim(-1, axisc)


@implements("trace")
def trace(
    a: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> Any:
    return write(reduced(np.add, diagonal(a, offset, axis1, axis2), -1, dtype), out)


def _letters(labels: Any) -> str:
    alphabet = string.ascii_uppercase + string.ascii_lowercase
    return "".join("..." if label is ... else alphabet[label] for label in labels)


@implements("einsum")
def einsum(
    *operands: Any, out: Any = None, optimize: Any = False, dtype: Any = None, order: str = "K",
    casting: Any = "safe",
) -> Any:  # fmt: skip
    # The order of contraction is always chosen by cost, whatever `optimize` permits.
    require(order in "KC", f"order={order!r}")
    if isinstance(operands[0], str):
        equation, arrays = operands[0], operands[1:]
    else:
        equation, arrays = ",".join(map(_letters, operands[1::2])), operands[:-1:2]
        equation += f"->{_letters(operands[-1])}" if len(operands) % 2 else ""
    tensors = promote_arrays(*(cast(operand(each), dtype, casting) for each in arrays))
    return write(ops.einsum(equation, tensors), out, casting)


@implements("linalg.matmul", always=True)
def linalg_matmul(x1: Any, x2: Any) -> Tensor:
    return matmul(*promote_arrays(x1, x2))


@implements("linalg.vecdot", always=True)
def linalg_vecdot(x1: Any, x2: Any, *, axis: int = -1) -> Tensor:
    first, second = promote_arrays(x1, x2)
    return vecdot(first, second, axis)


@implements("linalg.outer")
def linalg_outer(x1: Tensor, x2: Tensor) -> Tensor:
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError(f"outer takes vectors, but got {x1.ndim} and {x2.ndim} dimensions")
    return outer(x1, x2)


@implements("linalg.cross")
def linalg_cross(x1: Tensor, x2: Tensor, *, axis: int = -1) -> Tensor:
    if x1.shape[axis] != 3 or x2.shape[axis] != 3:
        raise ValueError("a cross product needs vectors of length 3")
    return cross(x1, x2, axis=axis)


@implements("linalg.trace")
def linalg_trace(x: Tensor, *, offset: int = 0, dtype: Any = None) -> Tensor:
    return trace(x, offset, -2, -1, dtype)


@implements("linalg.diagonal")
def linalg_diagonal(x: Tensor, *, offset: int = 0) -> Tensor:
    return diagonal(x, offset, -2, -1)


@implements("linalg.multi_dot")
def multi_dot(arrays: Any, *, out: Any = None) -> Any:
    if len(arrays) < 2:
        raise ValueError("multi_dot needs at least two arrays")
    tensors = promote_arrays(*arrays)
    return write(dot(*tensors) if len(tensors) == 2 else ops.linalg_multi_dot(tensors), out)
