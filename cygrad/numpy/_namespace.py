"""NumPy's names as functions that give our arrays, and what the Array API asks for besides."""

import inspect
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from cygrad.numpy._arithmetic import apply_ufunc
from cygrad.numpy._array import ndarray
from cygrad.numpy._shortcuts import apply_function

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")


class Ufunc:
    """One of NumPy's ufuncs, which gives our arrays whatever it is given."""

    def __init__(self, ufunc: Any) -> None:
        self._ufunc, self.__name__ = ufunc, ufunc.__name__
        self.__doc__ = f"The ufunc `{ufunc.__name__}`, for cygrad's arrays."

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        if len(inputs) > self._ufunc.nin:
            inputs, options["out"] = inputs[: self._ufunc.nin], inputs[self._ufunc.nin :]
        if len(inputs) < self._ufunc.nin:
            raise TypeError(f"{self.__name__}() takes {self._ufunc.nin} inputs")
        return apply_ufunc(self._ufunc, "__call__", inputs, _with_tuple(options))

    def _run(self, method: str, names: str, *args: Any, **options: Any) -> Any:
        count = {"at": 3, "outer": 2, "reduceat": 2}.get(method, 1)
        options.update(zip(names.split()[: len(args[count:])], args[count:], strict=True))
        return apply_ufunc(self._ufunc, method, args[:count], _with_tuple(options))

    def __getattr__(self, name: str) -> Any:
        if name in ("reduce", "accumulate", "reduceat", "outer", "at"):
            return partial(self._run, name, "axis dtype out keepdims initial where")
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._ufunc, name)

    def __repr__(self) -> str:
        return repr(self._ufunc)


def _with_tuple(options: dict[str, Any]) -> dict[str, Any]:
    """NumPy hands an override its `out` as a tuple, or not at all."""
    out = options.pop("out", None)
    if out is not None:
        options["out"] = out if isinstance(out, tuple) else (out,)
    return options


def function_for(original: Any) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        if "device" not in kwargs or kwargs["device"] in (None, "cpu"):
            return apply_function(original, args, kwargs)
        device = kwargs.pop("device")
        return apply_function(original, args, kwargs).to_device(device)

    function.__name__ = function.__qualname__ = original.__name__
    function.__doc__ = f"NumPy's `{original.__name__}`, for cygrad's arrays."
    function.__wrapped__ = original  # type: ignore[attr-defined]
    return function


def _about_dtypes(original: Any) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        return original(*(x.dtype if isinstance(x, ndarray) else x for x in args), **kwargs)

    return function


class _Joiner:
    """`r_` or `c_`, for arrays, numbers and slices."""

    def __init__(self, join: Any) -> None:
        self._join = join

    def __getitem__(self, key: Any) -> Any:
        items = key if isinstance(key, tuple) else (key,)
        if any(isinstance(each, str) for each in items):
            raise TypeError("r_ and c_ take no directives here; use concatenate")
        parts = [np.r_[each] if isinstance(each, slice) else each for each in items]
        return apply_function(self._join, (parts,), {})


def counterpart_in(module: ModuleType, namespace: dict[str, Any], name: str) -> Any:
    """For a module's `__getattr__`: what stands for NumPy's attribute of that name."""
    if name.startswith("_") or name not in dir(module):
        raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
    found = getattr(module, name)
    if isinstance(found, np.ufunc):
        found = Ufunc(found)
    elif found is np.finfo or found is np.iinfo or found is np.isdtype:
        found = _about_dtypes(found)
    elif found is np.r_ or found is np.c_:
        found = _Joiner(np.hstack if found is np.r_ else np.column_stack)
    elif inspect.isroutine(found) and name not in ("isscalar", "iterable"):
        found = function_for(found)
    return namespace.setdefault(name, found)


class Info:
    """What `__array_namespace_info__` gives."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> str:
        return "cpu"

    def devices(self) -> list[str]:
        from cygrad import cuda  # noqa: PLC0415

        return ["cpu", *(f"cuda:{index}" for index in range(cuda.device_count()))]

    def default_dtypes(self, *, device: Any = None) -> dict[str, Any]:
        self._check(device)
        names = {"real floating": "f8", "complex floating": "c16", "integral": "i8"}
        return {kind: np.dtype(name) for kind, name in {**names, "indexing": "i8"}.items()}

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, Any]:
        self._check(device)
        standard = map(
            np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16"]
        )
        return {each.name: each for each in standard if kind is None or np.isdtype(each, kind)}

    def _check(self, device: Any) -> None:
        if device not in (None, "cpu", "cuda") and str(device) not in self.devices():
            raise ValueError(f"there is no device {device!r}")
