"""From an array to numbers, text and plain arrays. None of them may drop a gradient."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose
from cygrad._numpy.operands import has_derivative
from cygrad.numpy._array import as_array, as_result, install, layout_of, lend, ndarray, scalar
from cygrad.numpy._creation import made_leaves, restored
from cygrad.numpy._remedies import FOR_ARRAY, FOR_NUMBER, refusal


def _constant(array: ndarray, what: str, remedy: str = FOR_NUMBER) -> Tensor:
    values = layout_of(array)
    if has_derivative(values):
        raise refusal(what, remedy)
    return values


def _plain(array: ndarray) -> Any:
    """The values, for a result that has no derivative."""
    values = expose(layout_of(array).cpu())
    return values[()] if type(array) is scalar else values


def _converter(convert: Callable[..., Any], what: str | None = None) -> Callable[..., Any]:
    def converted(self: ndarray) -> Any:
        if what is not None:
            _constant(self, what)
        return convert(_plain(self))

    return converted


def __array__(self: ndarray, dtype: Any = None, copy: bool | None = None) -> Any:
    """A plain array, which is read-only unless it is a copy."""
    values = _constant(self, "Converting to a plain array", FOR_ARRAY)
    if values.is_cuda:
        raise TypeError('the array is on a GPU; use x.to_device("cpu") first')
    if type(self) is scalar or copy:
        return np.array(expose(values), dtype)
    return np.array(lend(self), dtype, copy=copy)


def __bool__(self: ndarray) -> bool:
    values = layout_of(self)
    return bool(values if values.numel() == 1 else _plain(self))


def __index__(self: ndarray) -> int:
    values = layout_of(self)
    if values.ndim or self.dtype.kind not in "iu":
        raise TypeError("only integer scalar arrays can be converted to a scalar index")
    return int(values)


def __round__(self: ndarray, ndigits: int | None = None) -> Any:
    return round(_plain(self)) if ndigits is None else np.round(self, ndigits)


def __repr__(self: ndarray) -> str:
    values = layout_of(self)
    if values._is_batched():
        return f"array({values!r})"
    extras = ", requires_grad=True" * values.requires_grad
    extras += f", device='{values.device}'" * values.is_cuda
    return f"{np.array_repr(np.asarray(_plain(self)))[:-1]}{extras})"


def __reduce__(self: ndarray) -> Any:
    values = self._leaf
    if has_derivative(layout_of(self)) and id(layout_of(self)) not in made_leaves:
        raise refusal("Pickling", "Pickle x.detach().")
    return restored, (_plain(self), values.requires_grad)


def __copy__(self: ndarray, memo: Any = None) -> ndarray:
    return (as_result if type(self) is scalar else as_array)(layout_of(self).clone())


def __dlpack__(
    self: ndarray, *, stream: Any = None, max_version: Any = None, dl_device: Any = None,
    copy: Any = None,
) -> Any:  # fmt: skip
    # The reader could write to what backward needs, so it gets memory of its own.
    if copy is False:
        raise BufferError("an array exports a copy; x.tensor exports its own memory")
    values = _constant(self, "Exporting", FOR_ARRAY).detach().clone()
    return values.__dlpack__(stream=stream, max_version=max_version, dl_device=dl_device)


def item(self: ndarray, *index: Any) -> Any:
    """One element as a Python number. It raises if that would drop a gradient."""
    _constant(self, "item()")
    return _plain(self).item(*index)


def tolist(self: ndarray) -> Any:
    """The elements as nested lists of numbers. It raises if that would drop a gradient."""
    _constant(self, "tolist()", "Use list(x), whose elements keep it. To log, use x.detach().")
    return _plain(self).tolist()


def tobytes(self: ndarray, order: str = "C") -> bytes:
    """The elements' bytes. It raises if that would drop a gradient."""
    _constant(self, "tobytes()", "If it is a key to a cache, the cached results lose it too.")
    return bytes(_plain(self).tobytes(order))


def _hash(self: ndarray) -> int:
    _constant(self, "Hashing, as a cache or a dict does,", "Call the function without its cache.")
    return hash(_plain(self))


for _method in (__array__, __bool__, __index__, __round__, __repr__, __reduce__, __copy__):
    install(ndarray, _method.__name__, _method)
for _name, _value in {
    "__dlpack__": __dlpack__,
    "__dlpack_device__": lambda self: layout_of(self).__dlpack_device__(),
    "__deepcopy__": __copy__,
    "__float__": _converter(float, "float()"),
    "__complex__": _converter(complex, "complex()"),
    # These are steps, whose derivative is zero.
    "__int__": _converter(int),
    "__floor__": _converter(math.floor),
    "__ceil__": _converter(math.ceil),
    "__trunc__": _converter(lambda values: math.trunc(values.item())),
    "__str__": _converter(str),
    "__format__": lambda self, spec: format(_plain(self), spec),
    "item": item,
    "tolist": tolist,
    "tobytes": tobytes,
}.items():
    install(ndarray, _name, _value)
install(scalar, "__hash__", _hash)
