"""Python's `multiprocessing`, and `spawn`.

A tensor goes to another process as the same memory.
"""

import multiprocessing as _multiprocessing
from multiprocessing import *  # noqa: F403

from cygrad.multiprocessing._spawn import (
    ProcessContext,
    ProcessExitedException,
    ProcessRaisedException,
    spawn,
    start_processes,
)

__all__ = [
    "ProcessContext", "ProcessExitedException", "ProcessRaisedException",
    "get_all_sharing_strategies", "get_sharing_strategy", "set_sharing_strategy", "spawn",
    "start_processes",
]  # fmt: skip
__all__ += _multiprocessing.__all__


def get_all_sharing_strategies() -> set[str]:
    """The ways in which shared memory can reach another process."""
    return {get_sharing_strategy()}


def get_sharing_strategy() -> str:
    """How shared memory reaches another process: as a file descriptor."""
    return "file_descriptor"


def set_sharing_strategy(new_strategy: str) -> None:
    """Choose one of `get_all_sharing_strategies()`."""
    if new_strategy not in get_all_sharing_strategies():
        raise NotImplementedError(
            f"cygrad lacks the sharing strategy {new_strategy!r}. A loader's batches hold no "
            "file descriptors, and their limit rises as needed, so the call can be dropped"
        )
