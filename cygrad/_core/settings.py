"""Process-wide choices about repeatability, precision and hardware."""

from cygrad._backends.cuda import properties as gpus
from cygrad._core.dispatch import host
from cygrad._core.dispatch.modes import note_new_settings

__all__ = [
    "are_deterministic_algorithms_enabled",
    "get_float32_matmul_precision",
    "get_num_interop_threads",
    "is_deterministic_algorithms_warn_only_enabled",
    "set_float32_matmul_precision",
    "set_flush_denormal",
    "set_num_interop_threads",
    "use_deterministic_algorithms",
]

_deterministic = _warn_only = False
_least_precision = "highest"


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Refuse, or warn about, what can differ between runs: scattered sums of floats on a GPU."""
    global _deterministic, _warn_only
    if not isinstance(mode, bool) or not isinstance(warn_only, bool):
        raise TypeError(f"mode and warn_only must be bools, but got {mode!r} and {warn_only!r}")
    _deterministic, _warn_only = mode, warn_only
    note_new_settings()


def are_deterministic_algorithms_enabled() -> bool:
    """The `mode` last given to `use_deterministic_algorithms`."""
    return _deterministic


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """The `warn_only` last given to `use_deterministic_algorithms`."""
    return _warn_only


def report_unordered_sum() -> None:
    message = "a scattered sum on a GPU has no fixed order, but deterministic algorithms are on"
    if _deterministic and not _warn_only:
        raise RuntimeError(message)
    if _deterministic:
        host.warn(message, stacklevel=2)


def set_float32_matmul_precision(precision: str) -> None:
    """Below "highest", float32 products on a GPU may use TF32. The CPU always gives the highest."""
    global _least_precision
    if precision not in ("highest", "high", "medium"):
        raise ValueError(f"precision must be 'highest', 'high' or 'medium', but got {precision!r}")
    _least_precision, gpus.allows_tf32 = precision, precision != "highest"


def get_float32_matmul_precision() -> str:
    """What `set_float32_matmul_precision` was last given."""
    return _least_precision


def set_flush_denormal(mode: bool) -> bool:
    """Whether denormal numbers are now treated as `mode` asks. cygrad never flushes them."""
    return not mode


def set_num_interop_threads(count: int, /) -> None:
    """The most threads that may run separate operators at once. cygrad uses only the caller's."""
    if count < 1:
        raise RuntimeError(f"set_num_interop_threads expects a positive integer, but got {count}")


def get_num_interop_threads() -> int:
    """1, since operators run one after another on the calling thread."""
    return 1
