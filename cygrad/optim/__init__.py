"""Optimisers, and schedules for their learning rates."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from cygrad.optim import lr_scheduler
from cygrad.optim._adaptive import Adadelta, Adagrad, RMSprop
from cygrad.optim._asgd import ASGD
from cygrad.optim._unfused import Adafactor, Rprop
from cygrad.optim.adam import Adam, Adamax, AdamW, NAdam, RAdam
from cygrad.optim.lbfgs import LBFGS
from cygrad.optim.optimizer import Optimizer
from cygrad.optim.sgd import SGD
from cygrad.optim.sparse_adam import SparseAdam

__all__ = [
    "ASGD", "LBFGS", "SGD", "Adadelta", "Adafactor", "Adagrad", "Adam", "AdamW", "Adamax", "NAdam",
    "Optimizer", "RAdam", "RMSprop", "Rprop", "SparseAdam", "lr_scheduler", "swa_utils",
]  # fmt: skip
__dir__ = __all__.copy

if TYPE_CHECKING:
    from cygrad.optim import swa_utils as swa_utils
else:

    def __getattr__(name: str) -> ModuleType:
        if name == "swa_utils":  # It needs all of nn.
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
