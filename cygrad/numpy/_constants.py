"""One copy of a large plain operand, however often a loop uses it."""

import weakref
from typing import Any

from cygrad._core.tensor import conversion
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose

# Only the graphs that saved a copy keep it alive.
_copies: "weakref.WeakValueDictionary[Any, Tensor]" = weakref.WeakValueDictionary()


def kept_copy(array: Any) -> Tensor:
    """A tensor with the real array's present values, to which nothing may write."""
    key = (array.__array_interface__["data"][0], array.shape, array.strides, array.dtype)
    copy, bits = _copies.get(key), f"i{array.itemsize}"
    if copy is None or copy.is_inference() or (expose(copy).view(bits) != array.view(bits)).any():
        copy = _copies[key] = conversion.tensor(array, device="cpu")
    return copy
