"""The module `torch`: cygrad's names, under PyTorch's name and version."""

import importlib
import opcode
import sys
from types import ModuleType
from typing import Any

import cygrad
from cygrad._core import registry
from cygrad._launcher.modules import _ELSEWHERE
from cygrad.torch_version import __version__

# Python asks any module for these, and cygrad's would describe cygrad.
_OWN = ("__file__", "__cached__", "__loader__", "__package__", "__path__", "__spec__")


class _Torch(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name in _OWN:
            raise AttributeError(name)
        try:
            found = getattr(cygrad, name)
        except AttributeError:
            pass
        else:
            return found if name == "__all__" else vars(self).setdefault(name, found)
        if name in _ELSEWHERE:
            return importlib.import_module(f"torch.{name}")
        reason = "torch is answered by cygrad, which lacks it"
        # `from torch import name` would replace an AttributeError's message with its own.
        caller = sys._getframe().f_back
        if caller and caller.f_code.co_code[caller.f_lasti] == opcode.opmap["IMPORT_FROM"]:
            raise ImportError(f"cannot import name {name!r} from 'torch': {reason}", name="torch")
        raise AttributeError(f"module 'torch' has no attribute {name!r}: {reason}")

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[name] = value
        if not name.startswith("__"):  # A patch reaches the layers too, as it does in PyTorch.
            setattr(cygrad, name, value)

    def __delattr__(self, name: str) -> None:
        getattr(self, name)
        super().__delattr__(name)
        if not name.startswith("__"):
            delattr(cygrad, name)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *dir(cygrad)})

    def __reduce__(self) -> tuple[Any, ...]:
        # cloudpickle sends the modules that a function uses, and knows only plain ones.
        return importlib.import_module, ("torch",)


def make() -> ModuleType:
    registry.printed_name = "torch"  # Programs parse and compare `str(dtype)`.
    module = _Torch("torch", cygrad.__doc__)
    vars(module)["__version__"] = __version__
    return module
