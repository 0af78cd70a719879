"""Which of cygrad's modules stands for each of PyTorch's."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

# Where cygrad divides a package into files differently. All other modules have the same name.
_ELSEWHERE = {
    "_C": "_compat.private_names",
    "_dynamo": "compiler",
    "_tensor": "_core.tensor.tensor",
    "_vmap_internals": "_compat.private_names",
    "amp.autocast_mode": "amp._autocast",
    "amp.grad_scaler": "amp._scaler",
    "autograd.variable": "autograd._variable",
    "utils.data._utils": "utils.data",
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
# What `private_names` adds to a module.
_PRIVATE = {
    "torch.autograd.functional": (
        "_as_tuple", "_construct_standard_basis_for", "_grad_postprocess", "_tuple_postprocess",
    ),
    "torch.optim.lbfgs": ("_cubic_interpolate", "_strong_wolfe"),
}  # fmt: skip


def find_counterpart(name: str) -> ModuleSpec | None:
    path = name.removeprefix("torch.")
    try:
        return importlib.util.find_spec(f"cygrad.{_ELSEWHERE.get(path, path)}")
    except ModuleNotFoundError:  # Its package is missing too.
        return None


def complete(module: ModuleType, alias: str) -> None:
    """Add what PyTorch's module has and cygrad's does not."""
    for name, path in _HIDDEN.get(alias, {}).items():
        sys.modules[f"{alias}.{name}"] = importlib.import_module(f"cygrad.{path}")
    for name in _PRIVATE.get(alias, ()):
        helper = getattr(importlib.import_module("cygrad._compat.private_names"), name)
        vars(module).setdefault(name, helper)
