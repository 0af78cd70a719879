"""This thread's `autocast`, one setting at a time."""

from cygrad._core.dispatch import casting
from cygrad._core.tensor.devices import device as Device
from cygrad._core.tensor.dtypes import dtype as DType

__all__ = [
    "autocast_decrement_nesting", "autocast_increment_nesting", "clear_autocast_cache",
    "get_autocast_cpu_dtype", "get_autocast_dtype", "get_autocast_gpu_dtype",
    "is_autocast_cache_enabled", "is_autocast_cpu_enabled", "is_autocast_enabled",
    "set_autocast_cache_enabled", "set_autocast_dtype", "set_autocast_enabled",
]  # fmt: skip


def _served(device_type: str) -> str:
    kind = Device(device_type).type
    if kind not in casting.DEVICE_TYPES:
        raise RuntimeError(f"autocast serves 'cpu' and 'cuda', not {device_type!r}")
    return kind


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether operators on this type of device cast their arguments."""
    kind = Device(device_type).type
    return kind in casting.DEVICE_TYPES and casting.is_enabled(kind)


def set_autocast_enabled(device_type: str | bool, enabled: bool | None = None) -> None:
    """Switch casting for a type of device. A flag alone is for "cuda"."""
    if isinstance(device_type, bool) and enabled is None:
        enabled = device_type
        device_type = "cuda"
    if not (isinstance(device_type, str) and isinstance(enabled, bool)):
        raise TypeError("set_autocast_enabled takes a type of device and a bool")
    casting.choose(_served(device_type), enabled, get_autocast_dtype(device_type))


def get_autocast_dtype(device_type: str) -> DType:
    """What products on this type of device are cast to while casting is on."""
    return casting.get_dtype(_served(device_type))


def set_autocast_dtype(device_type: str, dtype: DType) -> None:
    """Set what products on this type of device are cast to while casting is on."""
    casting.choose(_served(device_type), is_autocast_enabled(device_type), dtype)


def is_autocast_cpu_enabled() -> bool:
    """`is_autocast_enabled("cpu")`."""
    return is_autocast_enabled("cpu")


def get_autocast_cpu_dtype() -> DType:
    """`get_autocast_dtype("cpu")`."""
    return get_autocast_dtype("cpu")


def get_autocast_gpu_dtype() -> DType:
    """`get_autocast_dtype("cuda")`."""
    return get_autocast_dtype("cuda")


def is_autocast_cache_enabled() -> bool:
    """Whether a block of `autocast` keeps its casts of weights."""
    return casting.settings.caches


def set_autocast_cache_enabled(enabled: bool) -> None:
    """Set whether a block of `autocast` keeps its casts of weights."""
    casting.settings.caches = bool(enabled)


def clear_autocast_cache() -> None:
    """Free the casts of weights that are being kept."""
    casting.settings.weights.clear()


def autocast_increment_nesting() -> int:
    """Count one more open block of `autocast`, and return how many there are."""
    casting.settings.depth += 1
    return casting.settings.depth


def autocast_decrement_nesting() -> int:
    """Count one open block of `autocast` less, and return how many there are."""
    casting.settings.depth -= 1
    return casting.settings.depth
