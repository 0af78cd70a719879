"""NVIDIA GPUs: finding them, waiting for them, seeding them and watching their memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

from cygrad._backends import cuda as _cuda
from cygrad._backends.cuda.errors import OutOfMemoryError
from cygrad._compat import tensor_types as _typed
from cygrad._core.tensor import devices as _devices
from cygrad._ops.sampling import seeding as _random
from cygrad.cuda import amp

if TYPE_CHECKING:
    from collections.abc import Iterable

    from cygrad._backends.cuda.gpu import CudaBackend
    from cygrad._core.tensor.generators import Generator
    from cygrad._core.tensor.tensor import Tensor

    _Device: TypeAlias = _devices.device | str | int | None

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "OutOfMemoryError",
    "ShortTensor",
    "amp",
    "current_device",
    "device_count",
    "empty_cache",
    "get_device_name",
    "get_rng_state",
    "get_rng_state_all",
    "initial_seed",
    "is_available",
    "is_bf16_supported",
    "is_initialized",
    "manual_seed",
    "manual_seed_all",
    "max_memory_allocated",
    "memory_allocated",
    "reset_peak_memory_stats",
    "set_device",
    "set_rng_state",
    "set_rng_state_all",
    "synchronize",
]
__dir__ = __all__.copy

BoolTensor = _typed.tensor_type("bool", is_cuda=True)
ByteTensor = _typed.tensor_type("uint8", is_cuda=True)
CharTensor = _typed.tensor_type("int8", is_cuda=True)
ShortTensor = _typed.tensor_type("int16", is_cuda=True)
IntTensor = _typed.tensor_type("int32", is_cuda=True)
LongTensor = _typed.tensor_type("int64", is_cuda=True)
HalfTensor = _typed.tensor_type("float16", is_cuda=True)
BFloat16Tensor = _typed.tensor_type("bfloat16", is_cuda=True)
FloatTensor = _typed.tensor_type("float32", is_cuda=True)
DoubleTensor = _typed.tensor_type("float64", is_cuda=True)


def is_available() -> bool:
    """Whether CuPy, NVRTC, the driver and a GPU are all there. Using "cuda" says which is not."""
    return _cuda.unavailable_reason() is None


def is_initialized() -> bool:
    """Whether this process has started a GPU."""
    return bool(_cuda.started())


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether there is a GPU. Without `including_emulation`, one with bfloat16 in hardware."""
    return is_available() and (including_emulation or _backend(None).capability >= 80)


def device_count() -> int:
    """The number of GPUs that can be used."""
    return _cuda.device_count()


def current_device() -> int:
    """The index that plain "cuda" stands for in this thread."""
    _backend(None)
    return _index(None)


def set_device(device: _devices.device | str | int) -> None:
    """Choose the GPU that plain "cuda" stands for in this thread. A negative index does nothing."""
    if isinstance(device, int) and device < 0:
        return
    if device is None or (_devices.device(device).index is None and str(device) == "cuda"):
        raise ValueError(f"Expected a device with an index, or an integer, but got: {device}")
    _backend(device)
    _devices.current.gpu = _index(device)


def get_device_name(device: _Device = None) -> str:
    """The GPU's model, as its driver gives it."""
    return _backend(device).name


def synchronize(device: _Device = None) -> None:
    """Wait for the work queued on a GPU. Raises IndexError if any of it had a bad index."""
    _backend(device).synchronize()


def manual_seed(seed: int) -> None:
    """Seed the default generator of the current GPU. Does nothing if there is none."""
    if is_available():
        _random.manual_seed_device(_devices.resolve_device("cuda"), seed)


def manual_seed_all(seed: int) -> None:
    """Seed the default generator of every GPU. Does nothing if there is none."""
    _random.manual_seed_device(None, seed)


def initial_seed() -> int:
    """The seed of the current GPU's default generator."""
    return _generator(None).initial_seed()


def get_rng_state(device: _Device = "cuda") -> Tensor:
    """The state of a GPU's default generator, as a tensor of bytes on the CPU."""
    return _generator(device).get_state()


def set_rng_state(new_state: Tensor, device: _Device = "cuda") -> None:
    """Put a GPU's default generator into a state that `get_rng_state` gave."""
    _generator(device).set_state(new_state)


def get_rng_state_all() -> list[Tensor]:
    """`get_rng_state` of every GPU."""
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: Iterable[Tensor]) -> None:
    """`set_rng_state` of every GPU."""
    for index, state in enumerate(new_states):
        set_rng_state(state, index)


def memory_allocated(device: _Device = None) -> int:
    """The bytes in blocks that cygrad allocated and still uses. CuPy's arrays are not counted."""
    backend = _cuda.started().get(_index(device))
    return backend.memory_allocated() if backend else 0


def max_memory_allocated(device: _Device = None) -> int:
    """The most that `memory_allocated` has been since the start or `reset_peak_memory_stats`."""
    backend = _cuda.started().get(_index(device))
    return backend.max_memory_allocated() if backend else 0


def reset_peak_memory_stats(device: _Device = None) -> None:
    """Start `max_memory_allocated` again from what is in use now."""
    _backend(device).reset_peak_memory()


def empty_cache() -> None:
    """Give the memory that cygrad and CuPy keep for reuse back to the driver."""
    for backend in _cuda.started().values():
        backend.empty_cache()


def _index(device: _Device) -> int:
    named = _devices.device("cuda" if device is None else device)
    if named.type != "cuda":
        raise ValueError(f"Expected a cuda device, but got: {named}")
    return _devices.current.gpu if named.index is None else named.index


def _backend(device: _Device) -> CudaBackend:
    return _cuda.backend(_index(device))


def _generator(device: _Device) -> Generator:
    return _random.default_generator_of(_index(device))
