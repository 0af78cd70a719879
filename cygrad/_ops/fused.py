"""Declines every call, while the layers' kernels move behind the door."""

from typing import Any

from cygrad._core.dispatch.modes import is_plain as is_plain
from cygrad._core.dispatch.modes import is_recording as is_recording


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return lambda *args: None
