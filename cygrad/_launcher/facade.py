"""The module `torch`: cygrad's names, under PyTorch's name and version."""

import importlib
import opcode
import sys
from types import ModuleType
from typing import Any

import cygrad
from cygrad._core import registry
from cygrad._core.dispatch.binding import other_spellings
from cygrad._core.tensor.tensor import Tensor, install, rename
from cygrad._launcher import modules, names
from cygrad._launcher.placeholders import Lacking, LackingMember
from cygrad.torch_version import __version__

# Python asks any module for these, and cygrad's would describe cygrad.
_OWN = ("__file__", "__cached__", "__loader__", "__package__", "__path__", "__spec__")


def _is_shared(name: str) -> bool:
    return not name.startswith("__") and names.recorded("torch").get(name) != names.SUBMODULE


class _Torch(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name in _OWN:
            raise AttributeError(name)
        try:
            if names.recorded("torch").get(name) == names.SUBMODULE:
                return importlib.import_module(f"torch.{name}")
            found = getattr(cygrad, name)
        except AttributeError:
            pass
        else:
            return found if name == "__all__" else vars(self).setdefault(name, found)
        if (found := names.find("torch", name, False)) is not names.ABSENT:
            return found
        reason = "torch is answered by cygrad, which lacks it"
        # `from torch import name` would replace an AttributeError's message with its own.
        caller = sys._getframe().f_back
        if caller and caller.f_code.co_code[caller.f_lasti] == opcode.opmap["IMPORT_FROM"]:
            raise ImportError(f"cannot import name {name!r} from 'torch': {reason}", name="torch")
        raise AttributeError(f"module 'torch' has no attribute {name!r}: {reason}")

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[name] = value
        # A patch reaches the layers too, as it does in PyTorch.
        if _is_shared(name) and not isinstance(value, modules.LackingModule):
            setattr(cygrad, name, value)

    def __delattr__(self, name: str) -> None:
        getattr(self, name)
        super().__delattr__(name)
        if _is_shared(name) and name in vars(cygrad):
            delattr(cygrad, name)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *dir(cygrad)})

    def __reduce__(self) -> tuple[Any, ...]:
        # cloudpickle sends the modules that a function uses, and knows only plain ones.
        return importlib.import_module, ("torch",)


def _refuse_placeholders(name: str, args: list[Any], kwargs: dict[str, Any]) -> None:
    for each in (*args, *kwargs.values()):
        if isinstance(each, Lacking):
            each._refuse()


def make() -> ModuleType:
    registry.printed_name = "torch"  # Programs parse and compare `str(dtype)`.
    rename("torch.Tensor")  # Libraries pick their back end by the module of a tensor's class.
    other_spellings.append(_refuse_placeholders)
    for name in names.recorded("torch.Tensor"):
        if not hasattr(Tensor, name):
            install(name, LackingMember(f"torch.Tensor.{name}", names.member))
    for name, loaded in list(sys.modules.items()):
        if name.startswith("cygrad."):
            modules.complete(loaded)
    module = _Torch("torch", cygrad.__doc__)
    vars(module).update(__version__=__version__, torch=module)  # PyTorch imports itself.
    return module
