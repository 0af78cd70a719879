"""How much of a GPU's memory is in use."""

from cygrad._backends import cuda as _cuda
from cygrad.cuda._devices import Device, backend_of, index_of


def memory_allocated(device: Device = None) -> int:
    """The bytes in blocks that cygrad allocated and still uses. CuPy's arrays are not counted."""
    backend = _cuda.started().get(index_of(device))
    return backend.memory_allocated() if backend else 0


def max_memory_allocated(device: Device = None) -> int:
    """The most that `memory_allocated` has been since the start or `reset_peak_memory_stats`."""
    backend = _cuda.started().get(index_of(device))
    return backend.max_memory_allocated() if backend else 0


def reset_peak_memory_stats(device: Device = None) -> None:
    """Start `max_memory_allocated` again from what is in use now."""
    backend_of(device).reset_peak_memory()


def empty_cache() -> None:
    """Give the memory that cygrad and CuPy keep for reuse back to the driver."""
    for backend in _cuda.started().values():
        backend.empty_cache()


def memory_reserved(device: Device = None) -> int:
    """The bytes, in use or spare, in the pool that cygrad shares with CuPy."""
    backend = _cuda.started().get(index_of(device))
    return backend.context.memory.reserved() if backend else 0


def max_memory_reserved(device: Device = None) -> int:
    """The peak of `memory_reserved`, as `max_memory_allocated` is of `memory_allocated`."""
    backend = _cuda.started().get(index_of(device))
    return max(memory_reserved(device), backend.context.memory.peak_reserved) if backend else 0


def mem_get_info(device: Device = None) -> tuple[int, int]:
    """The GPU's free and total bytes, as its driver counts them for all processes."""
    return backend_of(device).free_and_total_memory()
