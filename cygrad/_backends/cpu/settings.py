"""What the environment asks of the CPU back end. It is read once, at import."""

import os

_DEFAULT_CACHE_MB = 1024


def thread_count() -> int:
    """The first number in OMP_NUM_THREADS, or else the cores that this process may use."""
    # The variable belongs to other libraries too, so a value that we cannot use is no error.
    wanted = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if wanted.isdecimal() and int(wanted) > 0:
        return int(wanted)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def cache_bytes() -> int:
    """The most memory that the allocator keeps for reuse."""
    wanted = os.environ.get("CYGRAD_CACHE_MB", "").strip() or str(_DEFAULT_CACHE_MB)
    if not wanted.isdecimal():
        raise ValueError(f"CYGRAD_CACHE_MB must be a whole number, 0 or more, but is {wanted!r}")
    return min(int(wanted) << 20, 1 << 62)


def instruction_set(supported: tuple[str, ...]) -> str:
    """The one that CYGRAD_INSTRUCTION_SET names, or else the last and best of `supported`."""
    wanted = os.environ.get("CYGRAD_INSTRUCTION_SET", "").strip().lower() or supported[-1]
    if wanted not in supported:
        raise ValueError(
            f"CYGRAD_INSTRUCTION_SET is {wanted!r}, but this CPU offers {', '.join(supported)}"
        )
    return wanted
