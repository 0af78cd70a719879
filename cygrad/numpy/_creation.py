"""Making arrays from values and from tensors."""

import weakref
from typing import Any

import numpy as np

from cygrad._core.tensor import dlpack
from cygrad._core.tensor.tensor import Tensor
from cygrad.numpy._array import as_array, as_result, layout_of, ndarray, over_tensor
from cygrad.numpy._shortcuts import apply_function
from cygrad.numpy._wrapping import wrapped

# The living leaves of `requires_grad=True`. `grad` must not drop their part in its result.
made_leaves: "weakref.WeakValueDictionary[int, Tensor]" = weakref.WeakValueDictionary()


def _checked(made: Any) -> ndarray:
    if isinstance(made, np.ndarray):
        raise TypeError(f"an array of cygrad's cannot hold {made.dtype}; use NumPy itself for it")
    return made


def array(
    object: Any, dtype: Any = None, *, copy: bool | None = True, order: Any = "K", ndmin: int = 0,
    requires_grad: bool = False,
) -> ndarray:  # fmt: skip
    """A new array. Arrays and tensors among the values keep their history.

    With `requires_grad`, `backward` gives it a `grad`. Its values must then have no history.
    """
    if dtype is None and (copy, order, ndmin) == (True, "K", 0):
        made = _checked(apply_function(np.array, (object,), {}))
    else:
        options = {"copy": copy, "order": order, "ndmin": ndmin}
        is_plain = not isinstance(object, (ndarray, Tensor))
        if copy is False and is_plain:
            raise ValueError("plain values cannot become an array of cygrad's without a copy")
        made = _checked(apply_function(np.array, (object, dtype), options))
    if not requires_grad:
        return made
    values = layout_of(made)
    if values.requires_grad:
        raise ValueError("these values have a history, which a new leaf would drop; detach() them")
    leaf = (values if copy else values.clone()).detach().requires_grad_()
    made_leaves[id(leaf)] = leaf
    return over_tensor(leaf, True)


def asarray(
    a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: bool | None = None
) -> ndarray:
    """The argument as an array. A tensor is not copied, and keeps its history; a plain array is."""
    if isinstance(a, Tensor):
        a = over_tensor(a)
    if isinstance(a, ndarray):
        is_moved = device is not None and layout_of(a).to(device) is not layout_of(a)
        if is_moved and copy is False:
            raise ValueError("an array cannot change its device without a copy")
        is_cast = dtype is not None and a.dtype != dtype
        if type(a) is ndarray and not (copy or order or is_moved or is_cast):
            return a
    made = array(a, dtype, copy=copy, order=order or "K")
    return made if device is None else made.to_device(device)


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> ndarray:
    """An array over the memory of any object with `__dlpack__`, until the array is written."""
    source = x if isinstance(x, (ndarray, Tensor)) else dlpack.from_dlpack(x)
    return asarray(source, device=device, copy=copy)


def restored(values: Any, requires_grad: bool) -> Any:
    """What a pickle calls."""
    if not requires_grad:
        return wrapped(values)
    return array(values, requires_grad=True)


def detach(self: ndarray) -> ndarray:
    """The same values as a constant. Later writes to either do not reach the other."""
    return (as_array if type(self) is ndarray else as_result)(layout_of(self).detach())
