"""DLPack. NumPy and CuPy make and open the capsules, and so keep the memory alive."""

from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor import conversion
from cygrad._core.tensor.tensor import Tensor, install
from cygrad._core.tensor.values import expose, module_of
from cygrad._core.transforms.tangents import dual_levels_in

_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED = 1, 2, 3, 13
_UNSIGNED, _BFLOAT = 1, 4  # Kinds of dtype. Arrays lack bfloat16, and carry it as uint16.
_VERSIONED = not np.__version__.startswith("2.0.")  # Whether NumPy knows DLPack 1.0.
# Where the device lies in the structure that a capsule of each name points to.
_DEVICE_OFFSETS = {b"dltensor": 8, b"dltensor_versioned": 40}


def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    """DLPack's code for the kind of device, and the device's index."""
    return (_CUDA, self.device.index or 0) if self.is_cuda else (_CPU, 0)


def __dlpack__(
    self: Tensor,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A capsule for another library's `from_dlpack`. `copy` demands or forbids a copy."""
    if self.requires_grad or dual_levels_in(self):
        raise BufferError(
            "cannot export a tensor that requires grad or has a tangent; detach() it first"
        )
    kind, index = __dlpack_device__(self) if dl_device is None else dl_device
    if kind not in (_CPU, _CUDA):
        raise BufferError(f"cannot export to DLPack's device type {kind}")
    exported = self
    if (kind, index) != __dlpack_device__(self):
        if copy is False:
            raise ValueError(f"cannot move a tensor from {self.device} without a copy")
        exported = self.to(f"cuda:{index}" if kind == _CUDA else "cpu")
    # PyTorch aborts the process when it is handed a negative stride.
    backwards = min(exported.stride(), default=0) < 0
    if backwards and copy is False:
        raise BufferError("cannot export a tensor with negative strides without a copy")
    if backwards or (copy and exported is self):
        exported = exported.new_empty(exported.shape).copy_(exported)
    is_bfloat = self.dtype is ops.dtypes["bfloat16"]
    array = expose(exported.view(ops.dtypes["uint16"]) if is_bfloat else exported, True)
    if kind == _CPU and stream not in (None, -1):
        raise ValueError(f"a tensor on the CPU takes no stream, but got {stream!r}")
    options = {"stream": stream} if kind == _CUDA else {}
    if max_version is not None and (_VERSIONED or kind == _CUDA):
        options["max_version"] = max_version
    capsule = array.__dlpack__(**options)
    if is_bfloat:
        _Capsule(capsule).dtype[0] = _BFLOAT
    return capsule


def to_dlpack(tensor: Tensor) -> Any:
    """A capsule over the tensor's memory, without its history. It can be opened once."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"to_dlpack takes a Tensor, not {type(tensor).__name__}")
    return __dlpack__(tensor.detach())


def is_capsule(value: Any) -> bool:
    return (type(value).__module__, type(value).__name__) == ("builtins", "PyCapsule")


class _Capsule:
    """Offers a bare capsule by the protocol, which is all that NumPy takes."""

    def __init__(self, capsule: Any) -> None:
        import ctypes  # noqa: PLC0415

        def function(name: str, result: Any) -> Any:
            prototype = ctypes.PYFUNCTYPE(result, ctypes.py_object, ctypes.c_char_p)
            return prototype((name, ctypes.pythonapi))

        is_valid = function("PyCapsule_IsValid", ctypes.c_int)
        name = next((each for each in _DEVICE_OFFSETS if is_valid(capsule, each)), None)
        if name is None:
            raise RuntimeError("from_dlpack received an invalid capsule: each can be used once")
        address = function("PyCapsule_GetPointer", ctypes.c_void_p)(capsule, name)
        self.capsule, self.versioned = capsule, name != b"dltensor"
        self.device = tuple((ctypes.c_int32 * 2).from_address(address + _DEVICE_OFFSETS[name]))
        # Its kind and its bits, which follow the device and the number of dims.
        self.dtype = (ctypes.c_uint8 * 2).from_address(address + _DEVICE_OFFSETS[name] + 12)

    def __dlpack__(self, **options: Any) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, ...]:
        return self.device


class _ForArrays:
    """Offers what its source does, but bfloat16 as uint16."""

    def __init__(self, source: Any) -> None:
        self.source, self.is_bfloat = source, False
        self.__dlpack_device__ = source.__dlpack_device__

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self.source.__dlpack__(**options)
        if tuple(dtype := _Capsule(capsule).dtype) == (_BFLOAT, 16):
            dtype[0], self.is_bfloat = _UNSIGNED, True
        return capsule

    def restored(self, tensor: Tensor) -> Tensor:
        return tensor.view(ops.dtypes["bfloat16"]).detach() if self.is_bfloat else tensor


class _Writable:
    """NumPy calls memory read-only if its capsule is too old to say. PyTorch writes to it."""

    def __init__(self, array: Any) -> None:
        self.array = array
        self.__array_interface__ = {**array.__array_interface__, "data": (array.ctypes.data, False)}


def _from_host(source: Any) -> Tensor:
    if not isinstance(source, _Capsule):
        try:
            capsule = source.__dlpack__(**({"max_version": (1, 0)} if _VERSIONED else {}))
        except TypeError:
            capsule = source.__dlpack__()
        source = _Capsule(capsule)
    array = np.from_dlpack(offered := _ForArrays(source))
    if not source.versioned:
        array = np.asarray(_Writable(array)) if array.size else array.copy()
    return offered.restored(conversion.from_numpy(array))


def _shared(source: Any) -> Tensor:
    if isinstance(source, np.ndarray):
        return conversion.from_numpy(source)
    if isinstance(source, Tensor):
        if source._is_differentiated():
            raise BufferError("cannot export a tensor that requires grad; detach() it first")
        return source.detach()
    if is_capsule(source):
        source = _Capsule(source)
    elif not (hasattr(source, "__dlpack__") and hasattr(source, "__dlpack_device__")):
        raise TypeError(f"from_dlpack takes an array or a capsule, not {type(source).__name__}")
    kind, index = source.__dlpack_device__()
    if kind in (_CPU, _CUDA_HOST):
        return _from_host(source)
    if kind not in (_CUDA, _CUDA_MANAGED):
        raise BufferError(f"cygrad has no device of DLPack's type {int(kind)}")
    cupy = module_of(ops.empty(0, device=index))
    with cupy.cuda.Device(index):
        array = cupy.from_dlpack(offered := _ForArrays(source))
    return offered.restored(conversion.from_cupy(array))


def from_dlpack(ext_tensor: Any, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A tensor over the memory of another library's array, or of a capsule.

    It is a copy if `copy` is true or `device` is another one, which `copy=False` refuses.
    """
    shared = _shared(ext_tensor)
    made = shared.to(device=device, copy=bool(copy))
    if copy is False and made is not shared:
        raise ValueError(f"cannot move a tensor from {shared.device} without a copy")
    return made


for _method in (__dlpack__, __dlpack_device__):
    install(_method.__name__, _method)
