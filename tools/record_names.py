"""Writes the launcher's record of the names that the installed PyTorch has and cygrad lacks.

The record is read only when cygrad lacks a name, so a new name of cygrad needs no new record.
"""

import importlib
import pkgutil
import sys
import textwrap
import warnings
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch

import cygrad
from cygrad._launcher.modules import _ELSEWHERE, find_counterpart
from cygrad._launcher.names import RECORD, SUBMODULE
from cygrad._launcher.placeholders import is_special

VERSION = torch.__version__.partition("+")[0]
HEADER = f"""\
# Names of PyTorch {VERSION} that cygrad lacks, from `python -m tools.record_names`.
# `name/` is a module, and `name=path` is the same object as `torch.path`.
"""
# The first has no list of names, and the second needs another package to be imported.
UNLISTED = ("torch.ops", "torch.utils.tensorboard")


def submodules(module: ModuleType) -> set[str]:
    files = {each.name for each in pkgutil.iter_modules(vars(module).get("__path__", ()))}
    loaded = {n for n, v in vars(module).items() if sys.modules.get(f"{module.__name__}.{n}") is v}
    return (files | {name for name in loaded if vars(module)[name] is not None}) - {"__main__"}


def shared(name: str = "torch") -> Iterator[tuple[str, ModuleType, ModuleType]]:
    """Each module that both have, from the top."""
    spec = cygrad.__spec__ if name == "torch" else find_counterpart(name)
    if spec is not None and name not in UNLISTED:
        theirs = importlib.import_module(name)
        yield name, theirs, importlib.import_module(spec.name)
        for child in sorted(submodules(theirs)):
            yield from shared(f"{name}.{child}")


def is_pytorchs(value: Any) -> bool:
    """What a module only imports from elsewhere does not count."""
    if isinstance(value, ModuleType):
        return value.__name__.startswith("torch")
    origin = str(getattr(value, "__module__", "torch"))
    known = vars(sys.modules.get(origin, sys)).values()
    return origin.startswith("torch") or not any(each is value for each in known)


def main() -> None:
    warnings.simplefilter("ignore")
    moved = (each for path in _ELSEWHERE for each in shared(f"torch.{path}"))
    modules = sorted({*shared(), *moved}, key=lambda each: (each[0].count("."), each[0]))
    homes: dict[int, str] = {}
    for path, theirs, ours in modules:
        homes.setdefault(id(theirs), path)
        for name, value in vars(theirs).items():
            if (
                (callable(value) or type(value) in (float, tuple))
                and hasattr(ours, name)
                and not is_special(name)
            ):
                homes.setdefault(id(value), f"{path}.{name}")

    def word(name: str, value: Any) -> str:
        home = homes.get(id(value), "torch").removeprefix("torch")
        return f"{name}={home[1:]}" if home else name

    record = {}
    for path, theirs, ours in modules:
        inner = submodules(theirs)
        record[path] = [f"{name}{SUBMODULE}" for name in inner if name not in dir(ours)] + [
            word(name, value)
            for name, value in vars(theirs).items()
            if not (name in inner or name == "torch" or is_special(name) or hasattr(ours, name))
            and is_pytorchs(value)
        ]
    for path, module in list(sys.modules.items()):
        if path.startswith("torch.") and path not in record and type(module) is ModuleType:
            record[path] = [
                word(name, value)
                for name, value in vars(module).items()
                if id(value) in homes and callable(value) and is_pytorchs(value)
                and (path.startswith("torch._C") or getattr(value, "__module__", None) == path)
            ]  # fmt: skip
    for parent, _, name in (f"torch.{path}".rpartition(".") for path in _ELSEWHERE):
        record[parent] = [*{*record.get(parent, ()), name + SUBMODULE}]
    record["torch.ops"] = list(cygrad.ops._PYTORCHS)
    record["torch.utils.tensorboard"] = ["FileWriter", "RecordWriter", "summary/", "writer/"]
    record["torch.Tensor"] = [
        name for name in dir(torch.Tensor) if not (is_special(name) or hasattr(cygrad.Tensor, name))
    ]
    lines = (
        f"{path}: {' '.join(sorted(words))}" for path, words in sorted(record.items()) if words
    )
    wrapped = (textwrap.fill(line, 100, subsequent_indent=" ") + "\n" for line in lines)
    RECORD.write_text(HEADER + "".join(wrapped))


if __name__ == "__main__":
    main()
