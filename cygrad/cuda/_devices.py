"""Choosing a GPU, and asking what it is."""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeAlias

from cygrad._backends import cuda as _cuda
from cygrad._core.dispatch.host import run_queue
from cygrad._core.tensor import devices as _devices

if TYPE_CHECKING:
    from cygrad._backends.cuda.gpu import CudaBackend

Device: TypeAlias = _devices.device | str | int | None


def index_of(device: Device) -> int:
    named = _devices.device("cuda" if device is None else device)
    if named.type != "cuda":
        raise ValueError(f"Expected a cuda device, but got: {named}")
    return _devices.current.gpu if named.index is None else named.index


def backend_of(device: Device) -> CudaBackend:
    return _cuda.backend(index_of(device))


def current_device() -> int:
    """The index that plain "cuda" stands for in this thread."""
    backend_of(None)
    return index_of(None)


def set_device(device: _devices.device | str | int) -> None:
    """Choose the GPU that plain "cuda" stands for in this thread. A negative index does nothing."""
    if isinstance(device, int) and device < 0:
        return
    if device is None or (_devices.device(device).index is None and str(device) == "cuda"):
        raise ValueError(f"Expected a device with an index, or an integer, but got: {device}")
    backend_of(device)
    _devices.current.gpu = index_of(device)


def get_device_name(device: Device = None) -> str:
    """The GPU's model, as its driver gives it."""
    return backend_of(device).name


def synchronize(device: Device = None) -> None:
    """Wait for the work queued on a GPU. Raises IndexError if any of it had a bad index."""
    run_queue()
    backend_of(device).synchronize()


def init() -> None:
    """Start the current GPU now, and not at its first use."""
    backend_of(None)


class device:
    """Inside its `with` block, plain "cuda" stands for this GPU. None or -1 changes nothing."""

    def __init__(self, device: Device) -> None:
        is_none = device is None or (isinstance(device, int) and device < 0)
        self.idx = -1 if is_none else index_of(device)
        self._outer: list[int] = []

    def __enter__(self) -> None:
        outer = index_of(None)
        set_device(self.idx)
        self._outer.append(outer)

    def __exit__(self, *error: object) -> None:
        _devices.current.gpu = self._outer.pop()


class device_of(device):
    """`device` for the GPU that a tensor is on, if it is on one."""

    def __init__(self, obj: Any) -> None:
        super().__init__(obj.device if obj.is_cuda else None)


def get_device_capability(device: Device = None) -> tuple[int, int]:
    """The GPU's compute capability: (9, 0) for an H100."""
    return divmod(backend_of(device).capability, 10)


def get_device_properties(device: Device = None) -> SimpleNamespace:
    """The GPU's `name`, `total_memory`, `major`, `minor`, `multi_processor_count` and more."""
    backend = backend_of(device)
    total = backend.free_and_total_memory()[1]
    return SimpleNamespace(name=backend.name, total_memory=total, **backend.attributes())


def is_tf32_supported() -> bool:
    """Whether there is a GPU, and the current one can multiply in TF32."""
    return _cuda.unavailable_reason() is None and backend_of(None).capability >= 80
