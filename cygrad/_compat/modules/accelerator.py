"""The accelerator, whichever it is. For cygrad it is CUDA or none."""

import cygrad
from cygrad import cuda

__all__ = ["current_accelerator", "device_count", "is_available", "synchronize"]
__dir__ = __all__.copy


def is_available() -> bool:
    """Whether a GPU can be used."""
    return cuda.is_available()


def device_count() -> int:
    """The number of GPUs that can be used."""
    return cuda.device_count()


def current_accelerator(check_available: bool = False) -> cygrad.device | None:
    """The device "cuda", or None if it cannot be used, which is always checked."""
    return cygrad.device("cuda") if is_available() else None


def synchronize(device: cygrad.device | str | int | None = None, /) -> None:
    """Wait for the work queued on a GPU."""
    cuda.synchronize(device)
