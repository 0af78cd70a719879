"""The import hook. It is loaded as Python starts, and imports cygrad only when it is asked to."""

# ruff: noqa: PLC0415, PTH120

import importlib
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))


class TorchFinder:
    """Finds `torch`, its submodules and its distribution."""

    def find_spec(
        self, name: str, path: list[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if name == "cygrad":  # The copy that was launched, wherever the script's path leads.
            return PathFinder.find_spec(name, [_ROOT])
        if name == "torch":
            return _spec_like(name, PathFinder.find_spec("cygrad", [_ROOT]))
        if name.startswith("cygrad.") and "torch" in sys.modules:
            return _completing(PathFinder.find_spec(name, path))
        if name.partition(".")[0] not in ("torch", "functorch"):
            return None
        importlib.import_module("torch")
        from cygrad._launcher.modules import find_counterpart, is_lacking

        spec = _spec_like(name, find_counterpart(name))
        if spec is None and is_lacking(name):
            return ModuleSpec(name, _Loader(None), is_package=True)  # type: ignore[arg-type]
        # An import should say who lacks the module, but `importlib.util.find_spec` gives None.
        caller = sys._getframe(1).f_back
        if spec is None and caller and caller.f_code.co_name == "_find_and_load_unlocked":
            message = f"No module named {name!r}: torch is answered by cygrad, which lacks it"
            raise ModuleNotFoundError(message, name=name)
        return spec

    def find_distributions(self, context: object = None) -> list[object]:
        name, path = getattr(context, "name", None), getattr(context, "path", sys.path)
        # An installer asks about one folder at a time, and must see what is really there.
        if (name or "torch").lower() != "torch" or path is not sys.path:
            return []
        from importlib.metadata import PathDistribution
        from pathlib import Path
        from runpy import run_path

        version = run_path(f"{_ROOT}/cygrad/_version.py")["API_VERSION"]  # This loads no cygrad.
        files = {
            "METADATA": f"Name: torch\nVersion: {version}\nSummary: Answered by cygrad\n",
            "top_level.txt": "torch\n",
        }
        members = {"read_text": staticmethod(files.get)}
        place = Path(_ROOT, f"torch-{version}.dist-info")
        return [type("Distribution", (PathDistribution,), members)(place)]


def _completing(spec: ModuleSpec | None) -> ModuleSpec | None:
    """The spec of one of cygrad's modules, which will also answer for PyTorch's other names."""
    if spec is not None and isinstance(spec.loader, SourceFileLoader):
        spec.loader = _CompletingLoader(spec.loader.name, spec.loader.path)
    return spec


class _CompletingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        from cygrad._launcher.modules import complete

        super().exec_module(module)
        complete(module)


def _spec_like(name: str, real: ModuleSpec | None) -> ModuleSpec | None:
    if real is None:
        return None
    spec = ModuleSpec(name, _Loader(real.name), origin=real.origin)  # type: ignore[arg-type]
    spec.submodule_search_locations = real.submodule_search_locations
    spec.has_location = real.has_location
    return spec


class _Loader:
    """Hands over one of cygrad's own modules, so that no class exists twice, or a stand-in."""

    def __init__(self, counterpart: str | None) -> None:
        self._counterpart = counterpart

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        from cygrad._launcher import facade, modules

        if spec.name == "torch":
            return facade.make()
        if self._counterpart is None:
            return modules.LackingModule(spec.name)
        module = importlib.import_module(self._counterpart)
        self._own_spec = module.__spec__
        modules.bind_hidden(spec.name)
        return module

    def exec_module(self, module: ModuleType) -> None:
        if hasattr(self, "_own_spec"):  # The import system has put the alias's in its place.
            module.__spec__ = self._own_spec
