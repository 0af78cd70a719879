"""The methods and attributes of an array, most of which are NumPy's functions of the same name."""

import numbers
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from cygrad._core.tensor.tensor import Tensor
from cygrad.numpy._arithmetic import apply_ufunc, array_ufunc
from cygrad.numpy._array import (
    as_array,
    as_result,
    as_view,
    install,
    layout_of,
    ndarray,
    scalar,
    values_of,
    values_to_view,
)
from cygrad.numpy._creation import asarray, detach
from cygrad.numpy._indexing import Rows
from cygrad.numpy._namespace import API_VERSIONS, function_for
from cygrad.numpy._shortcuts import apply_function, array_function


def _method(function: Any) -> Any:
    install(ndarray, function.__name__, function)
    return function


def _attribute(function: Any) -> Any:
    install(ndarray, function.__name__, property(function))
    return function


def _like(source: ndarray, values: Tensor) -> ndarray:
    return as_array(values) if type(source) is ndarray else as_result(values)


_SAME_AS_FUNCTIONS = (
    "all any argmax argmin argpartition argsort choose cumprod cumsum diagonal max mean min "
    "nonzero prod ravel repeat round searchsorted squeeze std sum swapaxes take trace var"
)
for _name in _SAME_AS_FUNCTIONS.split():
    install(ndarray, _name, function_for(getattr(np, _name)))


@_method
def dot(self: ndarray, b: Any, out: Any = None) -> Any:
    """NumPy's `dot`, for cygrad's arrays."""
    return apply_function(np.dot, (self, b), {} if out is None else {"out": out})


@_method
def reshape(self: ndarray, *shape: Any, order: Any = "C", copy: bool | None = None) -> Any:
    """The same elements in another shape: a view where that is possible."""
    options = {} if order == "C" and copy is None else {"order": order, "copy": copy}
    return apply_function(np.reshape, (self, shape[0] if len(shape) == 1 else shape), options)


@_method
def transpose(self: ndarray, *axes: Any) -> Any:
    """A view with the axes in the given order, or reversed."""
    is_spread = len(axes) > 1 or (axes and isinstance(axes[0], (int, np.integer)))
    return apply_function(np.transpose, (self, axes) if is_spread else (self, *axes), {})


@_method
def flatten(self: ndarray, order: Any = "C") -> Any:
    """A copy with one axis."""
    return as_array(values_of(apply_function(np.ravel, (self, order), {})).clone())


@_method
def copy(self: ndarray, order: Any = "C") -> Any:
    """A copy, with the same history."""
    return _like(self, values_of(apply_function(np.copy, (self, order), {})))


@_method
def astype(
    self: ndarray, dtype: Any, order: Any = "K", casting: Any = "unsafe", *, copy: bool = True
) -> Any:
    """The values in another dtype."""
    if not np.can_cast(self.dtype, np.dtype(dtype), casting):
        raise TypeError(f"cannot cast from {self.dtype} to {np.dtype(dtype)} by rule {casting!r}")
    made = asarray(self, np.dtype(dtype), None if order == "K" else order, copy=copy or None)
    return made if type(self) is ndarray else as_result(values_of(made))


@_method
def view(self: ndarray, dtype: Any = None) -> Any:
    """Another array over the same memory. The dtype cannot change: bits have no derivative."""
    if dtype is not None and np.dtype(dtype) != self.dtype:
        raise TypeError("view() cannot change the dtype; use astype, or real and imag")
    return as_view(self, values_to_view(self)[...])


@_method
def clip(self: ndarray, min: Any = None, max: Any = None, out: Any = None) -> Any:
    """The values, limited to an interval."""
    return apply_function(np.clip, (self, min, max, out), {})


@_method
def compress(self: ndarray, condition: Any, axis: Any = None, out: Any = None) -> Any:
    """The slices along an axis for which the condition holds."""
    return apply_function(np.compress, (condition, self, axis, out), {})


@_method
def conjugate(self: ndarray) -> Any:
    """The complex conjugate. That of a real array is the array itself."""
    return apply_ufunc(np.conjugate, "__call__", (self,), {}) if self.dtype.kind == "c" else self


@_method
def fill(self: ndarray, value: Any) -> None:
    """Set every element to one value."""
    if np.ndim(value):
        raise ValueError("fill takes one number, not a sequence")
    if type(self) is ndarray:  # NumPy fills a copy of a scalar.
        self[...] = value


@_method
def put(self: ndarray, indices: Any, values: Any, mode: str = "raise") -> None:
    """Set the elements at flat indices."""
    apply_function(np.put, (self, indices, values, mode), {})


def _given(**options: Any) -> dict[str, Any]:
    """An older NumPy has no `descending`, and a newer one refuses it beside a `kind`."""
    return {name: value for name, value in options.items() if value is not None}


@_method
def sort(
    self: ndarray,
    axis: int = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
    descending: Any = None,
) -> None:
    """Sort in place."""
    options = _given(kind=kind, order=order, stable=stable, descending=descending)
    self[...] = np.sort(self, range(self.ndim)[axis], **options)


@_method
def partition(
    self: ndarray,
    kth: Any,
    axis: int = -1,
    kind: Any = None,
    order: Any = None,
    descending: Any = None,
) -> None:
    """Partition in place."""
    options = _given(kind=kind, order=order, descending=descending)
    self[...] = np.partition(self, kth, range(self.ndim)[axis], **options)


@_method
def to_device(self: ndarray, device: Any, /, *, stream: Any = None) -> Any:
    """The array on a device, such as "cpu" or "cuda"."""
    if stream is not None:
        raise ValueError("a copy between devices takes no stream")
    moved = layout_of(self).to(device)
    return self if moved is layout_of(self) else _like(self, moved)


@_method
def backward(
    self: ndarray, gradient: Any = None, retain_graph: Any = None, create_graph: bool = False
) -> None:
    """Add this array's gradient to the `grad` of the leaves behind it, as for a tensor."""
    values = layout_of(self)
    weights = (
        None if gradient is None else values_of(asarray(gradient, self.dtype, device=self.device))
    )
    values.backward(weights, retain_graph, create_graph)


@_attribute
def T(self: ndarray) -> Any:
    """A view with the axes reversed."""
    return apply_function(np.transpose, (self,), {})


@_attribute
def mT(self: ndarray) -> Any:
    """A view with the last two axes swapped."""
    return apply_function(np.matrix_transpose, (self,), {})


@_attribute
def device(self: ndarray) -> str:
    """Where the elements are, such as "cpu"."""
    return str(layout_of(self).device)


@_attribute
def itemsize(self: ndarray) -> int:
    """The bytes in one element."""
    return self.dtype.itemsize


@_attribute
def nbytes(self: ndarray) -> int:
    """The bytes in all elements."""
    return self.size * self.dtype.itemsize


@_attribute
def strides(self: ndarray) -> tuple[int, ...]:
    """The bytes between neighbours along each axis."""
    return tuple(each * self.dtype.itemsize for each in layout_of(self).stride())


class _Flags(SimpleNamespace):
    def __getitem__(self, name: str) -> bool:
        return bool(getattr(self, name.lower()))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("the flags of an array cannot be set")


@_attribute
def flags(self: ndarray) -> Any:
    """`c_contiguous`, `f_contiguous`, `owndata` and `writeable`."""
    values = layout_of(self)
    return _Flags(
        c_contiguous=values.is_contiguous(),
        f_contiguous=values.permute(tuple(reversed(range(self.ndim)))).is_contiguous(),
        owndata=self.base is None,
        writeable=not self._readonly,
    )


@_attribute
def requires_grad(self: ndarray) -> bool:
    """Whether gradients flow through it."""
    return layout_of(self).requires_grad


def _grad(self: ndarray) -> Any:
    """What `backward` has added up for a leaf, or None. It may be set."""
    found = self._leaf.grad
    return None if found is None else as_array(found.clone())


def _set_grad(self: ndarray, value: Any) -> None:
    given = value if value is None else values_of(asarray(value, self.dtype, device=self.device))
    self._leaf.grad = given if given is None else given.detach().clone()


def _part(name: str) -> property:
    def write(self: ndarray, value: Any) -> None:
        if name == "imag" and self.dtype.kind != "c":
            raise TypeError("array does not have imaginary part to set")
        getattr(self, name)[...] = value

    def read(self: ndarray) -> Any:
        return apply_function(getattr(np, name), (self,), {})

    return property(read, write, doc=f"A view of the {name} part.")


class _Flat:
    """The elements in row-major order, as `ndarray.flat` gives them."""

    def __init__(self, array: ndarray) -> None:
        self.base = array

    def _places(self, key: Any) -> Any:
        flat: Any = (range if type(key) is int else np.arange)(self.base.size)[key]
        return np.unravel_index(flat, self.base.shape) if self.base.ndim else ()

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Any]:
        return (self.base[place] for place in np.ndindex(self.base.shape))

    def __getitem__(self, key: Any) -> Any:
        return self.base[self._places(key)] if self.base.ndim else self.base.flatten()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        places = self._places(key)
        shape = np.shape(places[0]) if places else ()
        self.base[places] = np.resize(asarray(value), shape)  # It repeats, as in NumPy.

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self.base, dtype).ravel()

    def __eq__(self, other: object) -> Any:
        return self.base.flatten() == other

    def __ne__(self, other: object) -> Any:
        return self.base.flatten() != other


@_method
def __contains__(self: ndarray, value: Any) -> bool:
    return bool(np.any(self == value))


@_method
def __reversed__(self: ndarray) -> Any:
    return Rows(self[::-1])


@_method
def __array_namespace__(self: ndarray, *, api_version: str | None = None) -> Any:
    if api_version is not None and api_version not in API_VERSIONS:
        raise ValueError(f"the Array API's version must be one of {', '.join(API_VERSIONS)}")
    return sys.modules["cygrad.numpy"]


def _refuse_subclass(cls: type) -> None:
    raise TypeError("cygrad.numpy.ndarray cannot be subclassed")


def _set_flat(self: ndarray, value: Any) -> None:
    _Flat(self)[:] = value


for _name, _value in {
    "__iter__": lambda self: Rows(self),
    "__divmod__": lambda self, other: np.divmod(self, other),
    "__rdivmod__": lambda self, other: np.divmod(other, self),
    "__array_ufunc__": array_ufunc,
    "__array_function__": array_function,
    "__array_priority__": 2000,  # Above a tensor's, and those of SciPy's sparse arrays.
    "__init_subclass__": classmethod(_refuse_subclass),
    "conj": conjugate,
    "detach": detach,
    "grad": property(_grad, _set_grad),
    "real": _part("real"),
    "imag": _part("imag"),
    "flat": property(_Flat, _set_flat, doc=_Flat.__doc__),
}.items():
    install(ndarray, _name, _value)
numbers.Number.register(scalar)  # For `np.isscalar`.
