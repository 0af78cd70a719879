"""Arrays as tensors on the way into a call, its results as arrays, and its target."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor import conversion
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose
from cygrad.numpy._array import (
    as_array,
    as_result,
    assign,
    ndarray,
    values_of,
)


def mapped(value: Any, convert: Callable[[Any], Any], count: int = 1) -> Any:
    """Apply `convert` to the arrays and tensors in nested sequences."""
    if isinstance(value, (ndarray, Tensor)):
        return convert(value)
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist() if any(isinstance(x, ndarray) for x in value.flat) else value
    if not isinstance(value, (list, tuple, deque)):
        return value
    count *= len(value)
    if count >> 36:  # Lists that hold one list many times can stand for more than memory holds.
        raise MemoryError("the nested sequences have too many elements")
    items = [x if type(x) in (float, int) else mapped(x, convert, count) for x in value]
    return getattr(value, "_make", tuple)(items) if isinstance(value, tuple) else items


def unwrapped(value: Any) -> Any:
    return mapped(value, lambda each: each if isinstance(each, Tensor) else values_of(each))


def wrapped(result: Any, wrap: Callable[[Tensor], Any] = as_result, given: Any = None) -> Any:
    """The tensors and plain arrays in a result as ours. `given` is the user's own target."""
    if isinstance(result, Tensor):
        return wrap(result)
    if isinstance(result, (tuple, list)):
        items = [wrapped(each, wrap) for each in result]
        return getattr(result, "_make", type(result))(items)
    if result is given or not (type(result) is np.ndarray or isinstance(result, np.generic)):
        return result
    if result.dtype.name not in ops.dtypes:
        return result
    tensor = conversion.tensor(np.asarray(result), device="cpu")
    return as_result(tensor) if isinstance(result, np.generic) else as_array(tensor)


class Scratch:
    """What is written in place of an array, until the call has succeeded."""

    def __init__(self, target: ndarray, is_ours: bool) -> None:
        self.target = target
        values = values_of(target)
        self.values = values.clone() if is_ours else np.array(expose(values))

    def finish(self) -> ndarray:
        values = self.values
        if not isinstance(values, Tensor):
            values = conversion.tensor(values, device="cpu")
        assign(self.target, values)
        return self.target


def refuse_plain_target(target: Any) -> None:
    if isinstance(target, np.ndarray):
        raise TypeError(
            "cannot write a tracked array into a plain one, which would drop the gradient. Make "
            "the target with np.zeros_like(x) or cygrad.numpy.zeros(shape), or write `a = a + x` "
            "for `a += x`."
        )
