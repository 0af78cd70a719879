"""Declines every call, while the layers' kernels move behind the door."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return lambda *args: None
