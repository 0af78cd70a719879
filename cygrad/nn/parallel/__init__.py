"""Data parallelism: one model, run on several parts of a batch at once."""

import typing as _typing
from importlib import import_module as _import_module
from typing import Any as _Any

from cygrad.nn.parallel._functions import Broadcast, Gather, Scatter
from cygrad.nn.parallel.data_parallel import DataParallel, data_parallel
from cygrad.nn.parallel.parallel_apply import parallel_apply
from cygrad.nn.parallel.replicate import replicate
from cygrad.nn.parallel.scatter_gather import gather, scatter, scatter_kwargs

if _typing.TYPE_CHECKING:
    from cygrad.nn.parallel.distributed import DistributedDataParallel

__all__ = [
    "Broadcast",
    "DataParallel",
    "DistributedDataParallel",
    "Gather",
    "Scatter",
    "data_parallel",
    "gather",
    "parallel_apply",
    "replicate",
    "scatter",
    "scatter_kwargs",
]
__dir__ = __all__.copy


def __getattr__(name: str) -> _Any:
    if name == "DistributedDataParallel":  # Loaded on first use, with all of cygrad.distributed.
        return _import_module(f"{__name__}.distributed").DistributedDataParallel
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
