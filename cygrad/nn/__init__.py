"""Layers, losses and the functions behind them."""

# ruff: noqa: F403

import importlib as _importlib
import typing as _typing
from typing import Any as _Any

from cygrad.nn import common_types as common_types
from cygrad.nn import functional as functional
from cygrad.nn import init as init
from cygrad.nn import modules as modules
from cygrad.nn import parameter as parameter
from cygrad.nn import utils as utils
from cygrad.nn.modules import *
from cygrad.nn.parameter import Buffer as Buffer
from cygrad.nn.parameter import Parameter as Parameter
from cygrad.nn.parameter import UninitializedBuffer as UninitializedBuffer
from cygrad.nn.parameter import UninitializedParameter as UninitializedParameter

if _typing.TYPE_CHECKING:
    from cygrad.nn import attention as attention
    from cygrad.nn import parallel as parallel
    from cygrad.nn.parallel import DataParallel as DataParallel
else:

    def __getattr__(name: str) -> _Any:
        """`parallel` loads on first use, since it needs much that most programs do not."""
        if name == "__all__":
            return [each for each in __dir__() if not each.startswith("_")]
        if name == "attention":
            return _importlib.import_module("cygrad.nn.attention")
        if name not in ("parallel", "DataParallel"):
            raise AttributeError(f"module 'cygrad.nn' has no attribute {name!r}")
        package = _importlib.import_module("cygrad.nn.parallel")
        return package if name == "parallel" else package.DataParallel


def __dir__() -> list[str]:
    return sorted({*globals(), "attention", "parallel", "DataParallel"})
