"""NVIDIA GPUs: finding them, waiting for them, seeding them and watching their memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cygrad._backends import cuda as _cuda
from cygrad._backends.cuda.errors import OutOfMemoryError
from cygrad._compat import tensor_types as _typed
from cygrad._core.tensor.devices import resolve_device as _resolve_device
from cygrad._ops.sampling import seeding as _random
from cygrad.cuda import amp
from cygrad.cuda._devices import backend_of as _backend
from cygrad.cuda._devices import (
    current_device,
    device,
    device_of,
    get_device_capability,
    get_device_name,
    get_device_properties,
    init,
    is_tf32_supported,
    set_device,
    synchronize,
)
from cygrad.cuda._devices import index_of as _index
from cygrad.cuda._memory import (
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    mem_get_info,
    memory_allocated,
    memory_reserved,
    reset_peak_memory_stats,
)
from cygrad.cuda._streams import (
    Event,
    Stream,
    current_stream,
    default_stream,
    is_current_stream_capturing,
    set_stream,
    stream,
)

if TYPE_CHECKING:
    from collections.abc import Iterable

    from cygrad._core.tensor.generators import Generator
    from cygrad._core.tensor.tensor import Tensor
    from cygrad.cuda._devices import Device as _Device

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "Event",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "OutOfMemoryError",
    "ShortTensor",
    "Stream",
    "amp",
    "current_device",
    "current_stream",
    "default_stream",
    "device",
    "device_count",
    "device_of",
    "empty_cache",
    "get_device_capability",
    "get_device_name",
    "get_device_properties",
    "get_rng_state",
    "get_rng_state_all",
    "init",
    "initial_seed",
    "is_available",
    "is_bf16_supported",
    "is_current_stream_capturing",
    "is_initialized",
    "is_tf32_supported",
    "manual_seed",
    "manual_seed_all",
    "max_memory_allocated",
    "max_memory_reserved",
    "mem_get_info",
    "memory_allocated",
    "memory_reserved",
    "reset_peak_memory_stats",
    "set_device",
    "set_rng_state",
    "set_rng_state_all",
    "set_stream",
    "stream",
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


def manual_seed(seed: int) -> None:
    """Seed the default generator of the current GPU. Does nothing if there is none."""
    if is_available():
        _random.manual_seed_device(_resolve_device("cuda"), seed)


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


def _generator(device: _Device) -> Generator:
    return _random.default_generator_of(_index(device))
