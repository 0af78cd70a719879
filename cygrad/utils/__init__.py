"""Utilities around the core. Each submodule loads when it is first used."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["checkpoint", "data", "dlpack", "hooks"]
__dir__ = __all__.copy

if TYPE_CHECKING:
    from cygrad.utils import _pytree as _pytree
    from cygrad.utils import checkpoint, data, dlpack, hooks
else:

    def __getattr__(name: str) -> ModuleType:
        if name in __all__ or name == "_pytree":
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
