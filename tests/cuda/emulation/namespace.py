"""The stand-in for CuPy's modules. A name must exist in the real CuPy, and a call must fit it."""

import importlib
import inspect
import threading
from contextlib import contextmanager, suppress
from types import ModuleType, SimpleNamespace

import cupy as real
import cupyx as real_extras
import numpy as np

from . import quirks, runtime, scipy_linalg, scipy_sparse
from .array import call, ndarray, refuse_keywords, to_device

SCATTERED = {
    "add": "i4 u4 i8 u8 f2 f4 f8",
    "subtract": "i4 u4",
    "maximum": "i4 u4 i8 u8 f4 f8",
    "minimum": "i4 u4 i8 u8 f4 f8",
}
errors = threading.local()


class Namespace(ModuleType):
    """Answers with `reference`'s functions for the names that `original` has."""

    def __init__(self, original, reference, **members):
        super().__init__(original.__name__)
        self.__dict__.update(members, _original=original, _reference=reference)

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        original, reference = getattr(self._original, name), getattr(self._reference, name)
        if isinstance(original, ModuleType):
            found = Namespace(original, reference)
        elif original is reference or not callable(original):
            found = original
        elif isinstance(original, real.ufunc):
            found = Ufunc(name, reference)
        else:
            found = checked(name, original, reference, self.__name__.endswith("linalg"))
        setattr(self, name, found)
        return found


class Ufunc:
    def __init__(self, name, function):
        self.__name__, self._function = name, function
        if name in ("add", "multiply"):
            self.reduce = lambda *args, **kwargs: call(function.reduce, args, kwargs)
            self.accumulate = lambda *args, **kwargs: call(function.accumulate, args, kwargs)

    def __call__(self, *args, **kwargs):
        refuse_keywords(self.__name__, kwargs, "out dtype casting")
        if any(isinstance(argument, (list, tuple)) for argument in args):
            raise TypeError(f"Unsupported type: CuPy's {self.__name__} takes no lists")
        return call(self._function, args, kwargs, flushes=True)

    def at(self, array, key, values):
        if array.dtype.str[1:] not in SCATTERED.get(self.__name__, "").split():
            raise TypeError(f"CuPy's {self.__name__}.at does not support {array.dtype}")
        key = array._wrapped(key)
        call(lambda target, source: self._function.at(target, key, source), (array, values), {})


def checked(name, original, reference, is_linalg):
    signature, reference = None, quirks.REFERENCES.get(name, reference)
    flushes = name not in quirks.KEEPING and "fft" not in name
    with suppress(ValueError, TypeError):
        signature = inspect.signature(original)

    def function(*args, **kwargs):
        given = signature.bind(*args, **kwargs).arguments if signature else kwargs
        if name in ("sort", "argsort"):
            if given.get("kind") not in (None, "stable"):
                raise ValueError("CuPy's sort takes only kind=None or kind='stable'")
            return call(reference, (given["a"], given.get("axis", -1)), {})
        if name == "take" and given.get("out") is None:
            kwargs["mode"] = "wrap"
        if not is_linalg:
            return call(reference, args, kwargs, flushes)
        try:
            return call(reference, args, kwargs)
        except np.linalg.LinAlgError:
            if getattr(errors, "linalg", "ignore") == "raise" or name not in FAILS_SILENTLY:
                raise
            return call(np.full_like, (args[FAILS_SILENTLY[name]], np.nan), {})

    return function


# The argument that the result is shaped like.
FAILS_SILENTLY = {"cholesky": 0, "inv": 0, "solve": 1}


@contextmanager
def errstate(*, linalg):
    outer, errors.linalg = getattr(errors, "linalg", "ignore"), linalg
    try:
        yield
    finally:
        errors.linalg = outer


def asarray(a, dtype=None, order=None):
    if isinstance(a, ndarray):
        return call(np.asarray, (a, dtype, order), {})
    if offer := getattr(a, "__cuda_array_interface__", None):
        shape, kind = offer["shape"], np.dtype(offer["typestr"])
        strides = offer.get("strides") or np.empty(shape, kind).strides
        size = kind.itemsize + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
        address = offer["data"][0]
        if not address:
            return ndarray(shape, kind)
        index = runtime.pointerGetAttributes(address).device
        memory = runtime.UnownedMemory(address, size, a, index)
        shared = ndarray(shape, kind, runtime.MemoryPointer(memory, 0), strides)
        # The result is always on the current device.
        return shared if shared.device == runtime.Device() else to_device(shared._values)
    return to_device(np.asarray(a, dtype, order))


def array(obj, dtype=None):
    return asarray(obj, dtype).copy()


def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else np.asarray(a)


def modules():
    """What stands for CuPy in `sys.modules`."""
    real.cuda.nvrtc.getVersion()  # It loads the library, by way of the real package.
    cuda = ModuleType("cupy.cuda")
    vars(cuda).update(runtime.members(), nvrtc=real.cuda.nvrtc)
    # Freed blocks go straight to the host.
    pool = SimpleNamespace(free_all_blocks=lambda: None, total_bytes=lambda: runtime.Memory.in_use)
    own = {function.__name__: function for function in (ndarray, array, asarray, asnumpy)}
    special, scipy = importlib.import_module("cupyx.scipy.special"), ModuleType("cupyx.scipy")
    scipy.special = Namespace(special, importlib.import_module("scipy.special"))
    scipy.linalg, scipy.sparse = scipy_linalg.module(), scipy_sparse.module()
    cupy = Namespace(real, np, cuda=cuda, get_default_memory_pool=lambda: pool, **own)
    extras = Namespace(real_extras, None, errstate=errstate, scipy=scipy)
    found = (cupy, cuda, cupy.linalg, cupy.fft, extras, scipy, scipy.special, scipy.linalg)
    return {module.__name__: module for module in (*found, scipy.sparse)}
