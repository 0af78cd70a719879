"""Pickles name the module of each class and function. This finds those that have moved since."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from cygrad._core import tensor
from cygrad._core.tensor.tensor import Tensor

_MOVED = {
    "_api": "_compat",
    "_api.constructors": "_core.tensor.constructors",
    "_api.dlpack": "_core.tensor.dlpack",
    "_api.limits": "_core.tensor.limits",
    "_api.lowrank": "_ops.decompositions.lowrank",
    "_api.polynomials": "_ops.special_functions.polynomials",
    "_api.printing": "_core.tensor.printing",
    "_api.queries": "_core.tensor.queries",
    "_api.random": "_ops.sampling.seeding",
    "_api.samplers": "_ops.sampling.samplers",
    "_api.tensor_methods": "_core.tensor.methods",
    "_api.typed": "_compat.tensor_types",
    "_api.variadic": "_ops.rearranging.variadic",
    "_api.windows": "_ops.fourier.window_functions",
    "_core.backward": "_core.autograd.backward",
    "_core.bfloat": "",
    "_core.conversion": "_core.tensor.conversion",
    "_core.devices": "_core.tensor.devices",
    "_core.dtypes": "_core.tensor.dtypes",
    "_core.factories": "_core.tensor.factories",
    "_core.formats": "_core.tensor.formats",
    "_core.history": "_core.autograd.history",
    "_core.hooks": "_core.autograd.hooks",
    "_core.modes": "_core.dispatch.modes",
    "_core.sampling": "_core.tensor.generators",
    "_core.tensor_autograd": "_core.autograd.tensor_methods",
    "_ops.dropout": "_ops.sampling.dropout",
    "_ops.elementwise": "_ops.combinations.elementwise",
    "_ops.shapes": "_ops.copies.shapes",
    "autograd._transformed_function": "_core.transforms.custom_functions",
    "utils._recompute": "_ops.transforms.recompute",
}


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if package != "cygrad" or rest not in _MOVED:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        home = importlib.import_module("." + _MOVED[module.__name__.partition(".")[2]], "cygrad")
        vars(module).update({k: v for k, v in vars(home).items() if not k.startswith("__")})


sys.meta_path.append(_Finder())
vars(tensor)["Tensor"] = Tensor  # The module of that name has become a package.
