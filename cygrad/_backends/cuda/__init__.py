"""The CUDA back end. Importing it loads neither CuPy nor any NVIDIA library."""

import threading
from typing import TYPE_CHECKING

from . import libraries

if TYPE_CHECKING:
    from .gpu import CudaBackend

_backends: dict[int, "CudaBackend"] = {}
_starting = threading.RLock()


def unavailable_reason() -> str | None:
    """What keeps CUDA from working and how to get it, or None if it works."""
    return libraries.probe().problem


def device_count() -> int:
    return libraries.probe().device_count


def backend(index: int) -> "CudaBackend":
    """The back end of one GPU, which is started on first use."""
    with _starting:
        if index not in _backends:
            if reason := unavailable_reason():
                raise RuntimeError(reason)
            if not 0 <= index < device_count():
                raise RuntimeError(
                    f"CUDA error: invalid device ordinal {index}; found {device_count()} GPU(s)"
                )
            from .gpu import CudaBackend  # noqa: PLC0415

            _backends[index] = CudaBackend(index)
        return _backends[index]


def started() -> dict[int, "CudaBackend"]:
    """The back ends that have been used, by index."""
    return dict(_backends)
