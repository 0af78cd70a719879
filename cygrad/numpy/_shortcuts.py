"""The commonest calls of NumPy's functions on floats, which go straight to an operator.

A shortcut that does not fit its arguments raises, and `_function_calls` then has the last word.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor import conversion
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.linalg import result_class
from cygrad.numpy._arithmetic import apply_ufunc
from cygrad.numpy._array import (
    as_array,
    as_result,
    as_view,
    ndarray,
    scalar,
    values_of,
    values_to_view,
)
from cygrad.numpy._function_calls import call_function

_DOUBLE, _BOOL = ops.dtypes["float64"], ops.dtypes["bool"]
_FLOATS = (_DOUBLE, ops.dtypes["float32"])
_SHORTCUTS: dict[Any, Callable[..., Any]] = {}


def _for(*functions: Any) -> Callable[[Any], Any]:
    def register(shortcut: Any) -> Any:
        _SHORTCUTS.update(dict.fromkeys(functions, shortcut))
        return shortcut

    return register


def _floats(array: Any) -> Tensor:
    values = values_of(array)
    if values.dtype not in _FLOATS:
        raise TypeError
    return values


def _mask(array: Any) -> Tensor:
    values = values_of(array)
    if values.dtype is not _BOOL:
        raise TypeError
    return values


def _part(value: Any) -> Any:
    if type(value) is np.ndarray and value.dtype.char == "d":
        return conversion.tensor(value, device="cpu")
    return float(value) if type(value) in (float, int, np.float64) else values_of(value)


def _alike(parts: Any) -> list[Tensor]:
    """Tensors of one floating dtype. Numbers may be among them if that is float64."""
    if type(parts) not in (list, tuple):
        raise TypeError
    found = [values_of(x) if type(x) is scalar or type(x) is ndarray else _part(x) for x in parts]
    models = [each for each in found if type(each) is not float]
    dtype = models[0].dtype
    if dtype not in _FLOATS or len({each.dtype for each in models}) > 1:
        raise TypeError
    if len(models) == len(found):
        return models
    if dtype is not _DOUBLE:
        raise TypeError
    return [models[0].new_full((), each) if type(each) is float else each for each in found]


def _reduction(operator: Any) -> Callable[..., Any]:
    def reduction(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        values = _floats(a)
        if axis is None and not keepdims:
            return as_result(operator(values))
        if type(axis) is not int or not values.ndim:
            raise TypeError
        return as_result(operator(values, (axis,), keepdims))

    return reduction


_for(np.sum)(_reduction(ops.sum))
_for(np.mean)(_reduction(ops.mean))
_for(np.max, np.amax)(_reduction(ops.amax))
_for(np.min, np.amin)(_reduction(ops.amin))


@_for(np.dot)
def _dot(a: Any, b: Any) -> Any:
    if not (0 < getattr(a, "ndim", 0) <= 2 and 0 < getattr(b, "ndim", 0) <= 2):
        raise TypeError
    return apply_ufunc(np.matmul, "__call__", (a, b), {})


@_for(np.outer)
def _outer(a: Any, b: Any) -> Any:
    return as_array(ops.outer(*_alike((a, b))))


@_for(np.stack)
def _stack(arrays: Any, axis: int = 0) -> Any:
    return as_array(ops.stack(_alike(arrays), axis))


@_for(np.array)
def _array(object: Any) -> Any:
    return as_array(ops.stack(_alike(object)))


@_for(np.concatenate)
def _concatenate(arrays: Any, axis: int = 0) -> Any:
    parts = _alike(arrays)
    if len({each.ndim for each in parts}) > 1:  # Tensors may skip an empty vector.
        raise TypeError
    return as_array(ops.cat(parts, axis))


@_for(np.where)
def _where(condition: Any, x: Any, y: Any) -> Any:
    return as_array(ops.where(_mask(condition), *_alike((x, y))))


@_for(np.reshape)
def _reshape(a: Any, shape: Any) -> Any:
    if type(a) is scalar or type(shape) not in (int, tuple):
        raise TypeError
    return as_view(a, values_to_view(a).reshape(shape))


@_for(np.transpose)
def _transpose(a: Any) -> Any:
    if type(a) is scalar:
        raise TypeError
    return as_view(a, values_to_view(a).t())


@_for(np.zeros_like, np.empty_like)
def _zeros_like(a: Any) -> Any:
    return as_array(ops.zeros_like(values_of(a)))


@_for(np.ones_like)
def _ones_like(a: Any) -> Any:
    return as_array(ops.ones_like(values_of(a)))


@_for(np.copy)
def _copy(a: Any, order: str = "K") -> Any:
    values = values_of(a)
    if order not in ("K", "C") or not values.is_contiguous():
        raise TypeError
    return as_array(values.clone())


@_for(np.diff)
def _diff(a: Any) -> Any:
    values = _floats(a)
    if values.ndim != 1:
        raise TypeError
    return as_array(values[1:] - values[:-1])


@_for(np.cumsum)
def _cumsum(a: Any, axis: int | None = None) -> Any:
    values = _floats(a)
    if axis is None:
        return as_array(values.reshape(-1).cumsum(0))
    if not values.ndim:
        raise TypeError
    return as_array(values.cumsum(axis))


@_for(np.clip)
def _clip(a: Any, a_min: Any, a_max: Any, out: None = None) -> Any:
    if out is not None or not {type(a_min), type(a_max)} <= {int, float}:
        raise TypeError
    return as_result(_floats(a).clamp_min(a_min).clamp_max(a_max))


def _spread(operator: Any) -> Callable[..., Any]:
    def spread(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
        values = _floats(a)
        if not values.ndim or not (axis is None or type(axis) is int):
            raise TypeError
        return as_result(operator(values, axis, correction=ddof, keepdim=keepdims))

    return spread


_for(np.var)(_spread(ops.var))
_for(np.std)(_spread(ops.std))
_for(np.prod)(lambda a: as_result(_floats(a).prod()))
_for(np.any)(lambda a: as_result(_mask(a).any()))
_for(np.all)(lambda a: as_result(_mask(a).all()))
_for(np.trace)(lambda a: as_result(_floats(a).trace()))
_for(np.linalg.det)(lambda a: as_result(ops.linalg_det(_floats(a))))
_for(np.linalg.inv)(lambda a: as_array(ops.linalg_inv(_floats(a))))


@_for(np.linalg.slogdet)
def _slogdet(a: Any) -> Any:
    return result_class("slogdet")(*map(as_result, ops.linalg_slogdet(_floats(a))))


@_for(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    matrix, sides = _alike((a, b))
    if matrix.ndim != 2 or sides.ndim > 2:
        raise TypeError
    return as_array(ops.linalg_solve(matrix, sides))


@_for(np.roll)
def _roll(a: Any, shift: int, axis: Any = None) -> Any:
    values = values_of(a)
    if type(shift) is not int or not values.ndim or not (axis is None or type(axis) is int):
        raise TypeError
    return as_array(values.roll(shift, 0 if axis is None and values.ndim == 1 else axis))


@_for(np.linalg.norm)
def _norm(x: Any, *, axis: Any = None, keepdims: bool = False) -> Any:
    values = _floats(x)
    if not values.ndim or not (axis is None or type(axis) is int):
        raise TypeError
    return as_result(ops.linalg_vector_norm(values, 2, axis, keepdims))


@_for(np.shape)
def _shape(a: ndarray) -> tuple[int, ...]:
    return tuple(values_of(a).shape)


def apply_function(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    shortcut = _SHORTCUTS.get(func)
    if shortcut is not None:
        try:
            return shortcut(*args, **kwargs)
        except (TypeError, RuntimeError, IndexError, OverflowError):
            pass
    return call_function(func, args, kwargs)


def array_function(self: ndarray, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """Run a function of NumPy on arrays."""
    for each in types:
        if each is not ndarray and not issubclass(each, (ndarray, np.ndarray, Tensor)):
            return NotImplemented
    return apply_function(func, args, kwargs)
