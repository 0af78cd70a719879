"""The stand-in for `cupy.ndarray`: NumPy computes, but only what CuPy would accept."""

import math
import operator
from types import SimpleNamespace

import cupy as real
import numpy as np

from . import quirks, runtime

# The keywords that CuPy's methods take; most have no signature to ask.
REDUCING = "axis out keepdims"
METHODS = {
    **dict.fromkeys(["all", "any", "max", "min"], REDUCING),
    **dict.fromkeys(["argmax", "argmin", "mean", "prod", "sum"], f"{REDUCING} dtype"),
    **dict.fromkeys(["cumprod", "cumsum"], "axis dtype out"),
    **dict.fromkeys(["copy", "flatten", "ravel", "reshape"], "order"),
    **dict.fromkeys(["conj", "conjugate", "nonzero", "swapaxes", "transpose"], ""),
    **dict.fromkeys(["fill", "item", "tolist"], ""),
    "argsort": "axis",
    "astype": "order copy",
    "clip": "min max out",
    "diagonal": "offset axis1 axis2",
    "repeat": "axis",
    "squeeze": "axis",
    "view": "dtype",
}
BINARY = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
OTHER_OPERATORS = "eq ne lt le gt ge neg pos abs invert"


class ndarray:
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, shape, dtype=float, memptr=None, strides=None):
        shape, dtype = np.broadcast_shapes(shape), np.dtype(dtype)
        memptr = memptr or runtime.alloc(math.prod(shape) * dtype.itemsize)
        self._memory = memptr.mem
        offset = memptr.ptr - memptr.mem.ptr
        self._values = np.ndarray(shape, dtype, np.asarray(memptr.mem), offset, strides)

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed: use .get()")

    @property
    def data(self):
        address = self._values.ctypes.data | runtime.TAG
        return runtime.MemoryPointer(self._memory, address - self._memory.ptr)

    @property
    def device(self):
        return runtime.Device(self._memory.device_id)

    @property
    def flags(self):
        names = ("c_contiguous", "f_contiguous")  # There is no `writeable`.
        return SimpleNamespace(**{name: getattr(self._values.flags, name) for name in names})

    @property
    def __cuda_array_interface__(self):
        host = self._values.__array_interface__
        return {**host, "data": (self.data.ptr, False), "stream": runtime.current_stream().ptr or 1}

    def get(self):
        runtime.begin_work()
        return self._values.copy()

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key):
        return to_device(self._values[self._wrapped(key)], [self])

    def __setitem__(self, key, value):
        key, value = self._wrapped(key), to_host(value)
        target = self._values[key]
        is_itself = getattr(value, "__array_interface__", None) == target.__array_interface__
        if np.shares_memory(target, value) and not is_itself:
            raise ValueError("CuPy would copy between overlapping arrays without a check")
        runtime.begin_work()
        if getattr(value, "dtype", self.dtype) != self.dtype:
            value = quirks.flushed(quirks.flushed(value.copy()).astype(self.dtype))
        self._values[key] = value

    def _wrapped(self, key):
        """Index arrays wrap silently in CuPy, and a single element is a view."""
        parts = [getattr(part, "_values", part) for part in (key if type(key) is tuple else (key,))]
        dims = [0 if part is None or part is ... else _dims_indexed(part) for part in parts]
        dim = 0
        for at, part in enumerate(parts):
            if isinstance(part, np.ndarray) and part.dtype.kind in "iu" and part.size:
                parts[at] = part % self.shape[dim]
            dim += self.ndim - sum(dims) if part is ... else dims[at]
        return tuple(parts) if any(part is ... for part in parts) else (*parts, ...)

    def __repr__(self):
        return repr(self._values)


def _dims_indexed(part):
    return part.ndim if isinstance(part, np.ndarray) and part.dtype == bool else 1


def to_host(value, seen=None):
    """What NumPy is given for an argument. `seen` collects the arrays."""
    if isinstance(value, np.ndarray):
        raise TypeError(f"Unsupported type {type(value)}: CuPy takes no host arrays")
    if type(value) in (list, tuple):
        return type(value)(to_host(item, seen) for item in value)
    if not isinstance(value, ndarray):
        return value
    if value.size and value.device != runtime.Device():
        raise ValueError("The device where the array resides is not the current device")
    if seen is not None:
        seen.append(value)
    return value._values


def to_device(result, arguments=()):
    """A result of NumPy's, as a view of an argument's memory or a copy in new memory."""
    if isinstance(result, (list, tuple)):
        items = [to_device(item, arguments) for item in result]
        return items if isinstance(result, list) else tuple(items)
    if not isinstance(result, (np.ndarray, np.generic)):
        return result
    for argument in arguments:
        if result is argument._values:
            return argument
        offset = (np.asarray(result).ctypes.data | runtime.TAG) - argument._memory.ptr
        if 0 <= offset < argument._memory.size and result.size:
            pointer = runtime.MemoryPointer(argument._memory, offset)
            return ndarray(result.shape, result.dtype, pointer, result.strides)
    # CuPy does not promise row-major results, so NumPy's order is kept.
    order = np.empty_like(result)
    array = ndarray(result.shape, result.dtype, None, order.strides if order.size else None)
    array._values[...] = result
    return array


def call(function, args, kwargs, flushes=False):
    seen = []
    args = to_host(args, seen)
    kwargs = {name: to_host(value, seen) for name, value in kwargs.items()}
    runtime.begin_work()
    with np.errstate(all="ignore"):
        with quirks.read_as_flushed([x._values for x in seen if flushes]) as written:
            result = function(*args, **kwargs)
            written += result if type(result) is tuple else [result]
        return to_device(quirks.flushed(result) if flushes else result, seen)


def refuse_keywords(name, given, allowed):
    if unknown := set(given) - set(allowed.split()):
        raise TypeError(f"CuPy's {name} takes no keyword {', '.join(sorted(unknown))}")


def _add(name, keywords=""):
    assert hasattr(real.ndarray, name), name
    reference = quirks.REFERENCES.get(name) or getattr(np.ndarray, name)

    def method(*args, **kwargs):
        refuse_keywords(name, kwargs, keywords)
        if name.startswith("__") and isinstance(args[-1], (list, tuple)):
            raise TypeError(f"Unsupported type {type(args[-1])}")
        return call(reference, args, kwargs, name not in quirks.KEEPING)

    setattr(ndarray, name, method)


for _name, _keywords in METHODS.items():
    _add(_name, _keywords)
for _name in BINARY.split():
    for _form in ("", "r") if _name == "matmul" else ("", "r", "i"):
        _add(f"__{_form}{_name}__")
for _name in [*OTHER_OPERATORS.split(), "bool", "int", "float", "complex"]:
    _add(f"__{_name}__")
for _name in ("shape", "strides", "dtype", "ndim", "size", "itemsize", "nbytes"):
    setattr(ndarray, _name, property(operator.attrgetter(f"_values.{_name}")))
for _name in ("T", "mT", "real", "imag"):
    setattr(
        ndarray, _name, property(lambda x, name=_name: to_device(getattr(x._values, name), [x]))
    )
