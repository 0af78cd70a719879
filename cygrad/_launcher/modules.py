"""Which of cygrad's modules stands for each of PyTorch's, and what stands for the others."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from cygrad import Tensor
from cygrad._launcher import names

# Where cygrad divides a package into files differently. All other modules have the same name.
_ELSEWHERE = {
    "amp.autocast_mode": "amp._autocast",
    "amp.grad_scaler": "amp._scaler",
    "autograd.variable": "autograd._variable",
    "utils.data._utils.collate": "utils.data._collate",
    "utils.data._utils.worker": "utils.data._worker",
    **dict.fromkeys(("optim.adamax", "optim.adamw", "optim.nadam", "optim.radam"), "optim"),
    **dict.fromkeys(("optim.adadelta", "optim.adagrad", "optim.rmsprop"), "optim"),
    **dict.fromkeys(("optim.asgd", "optim.rprop"), "optim"),
    **{
        f"nn.modules.{name}": "nn.modules"
        for name in ("channelshuffle", "flatten", "fold", "pixelshuffle", "upsampling")
    },
    "nn.modules.instancenorm": "nn.modules.batchnorm",
}
# Modules that the import system must not bind in their parent: a function there has the same name,
# or the parent is no package.
_HIDDEN = {
    "torch.autograd": {"gradcheck": "autograd.gradcheck"},
    "torch.cuda.amp": dict.fromkeys(("autocast_mode", "grad_scaler"), "cuda.amp"),
    "torch.multiprocessing": {"spawn": "multiprocessing._spawn"},
    "torch.nn.utils": dict.fromkeys(("spectral_norm", "weight_norm"), "nn.utils._weight_norms"),
}
# Private modules that have the same name and purpose in both. Any other match is by chance.
_SHARED = ("utils._pytree",)


def _is_private(path: str) -> bool:
    return "._" in f".{path}" and path not in _SHARED


def find_counterpart(name: str) -> ModuleSpec | None:
    path = name.removeprefix("torch.")
    if name.startswith("functorch") or (_is_private(path) and path not in _ELSEWHERE):
        return None
    try:
        return importlib.util.find_spec(f"cygrad.{_ELSEWHERE.get(path, path)}")
    except ModuleNotFoundError:  # Its package is missing too.
        return None


class LackingModule(ModuleType):
    """A module of PyTorch that cygrad lacks."""

    def __getattr__(self, name: str) -> Any:
        found = names.find(self.__name__, name, True)
        if found is names.ABSENT:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self.__name__,)


def is_lacking(name: str) -> bool:
    """Whether PyTorch has this module, which has no counterpart."""
    parent, _, last = name.rpartition(".")
    if name == "functorch" or names.recorded(parent).get(last) == names.SUBMODULE:
        return True
    return parent not in ("", "torch") and not find_counterpart(parent) and is_lacking(parent)


def bind_hidden(alias: str) -> None:
    for name, path in _HIDDEN.get(alias, {}).items():
        sys.modules[f"{alias}.{name}"] = importlib.import_module(f"cygrad.{path}")


def complete(module: ModuleType) -> None:
    """Have one of cygrad's modules answer for the names that only PyTorch's has."""
    path = module.__name__.removeprefix("cygrad.")
    paths = [alias for alias, own in _ELSEWHERE.items() if own == path]
    aliases = [f"torch.{each}" for each in ([] if _is_private(path) else [path]) + paths]
    if path == "nn.parameter":
        for name in module.__all__:
            if isinstance(kind := getattr(module, name), type) and issubclass(kind, Tensor):
                kind.__module__ = aliases[0]  # As with `Tensor` itself.
    if not aliases:
        return
    own = vars(module).get("__getattr__")

    def __getattr__(name: str) -> Any:
        try:
            if own is None:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return own(name)
        except AttributeError:
            for alias in aliases:
                if (found := names.find(alias, name, False)) is not names.ABSENT:
                    return found
            if name == "__path__" and names.SUBMODULE in names.recorded(aliases[0]).values():
                return []  # PyTorch's is a package.
            raise

    vars(module)["__getattr__"] = __getattr__
