"""Data parallelism: one model, run on several parts of a batch at once."""

from cygrad.nn.parallel._functions import Broadcast, Gather, Scatter
from cygrad.nn.parallel.data_parallel import DataParallel, data_parallel
from cygrad.nn.parallel.parallel_apply import parallel_apply
from cygrad.nn.parallel.replicate import replicate
from cygrad.nn.parallel.scatter_gather import gather, scatter, scatter_kwargs

__all__ = [
    "Broadcast",
    "DataParallel",
    "Gather",
    "Scatter",
    "data_parallel",
    "gather",
    "parallel_apply",
    "replicate",
    "scatter",
    "scatter_kwargs",
]
