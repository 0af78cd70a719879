"""Utilities around the core. Each submodule loads when it is first used."""

import importlib
from types import ModuleType

_SUBMODULES = ("_pytree", "hooks", "checkpoint", "data")


def __getattr__(name: str) -> ModuleType:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_SUBMODULES})
