"""Which NumPy calls on plain tensors give a tensor, and which an array, in both libraries.

Each sample of the tests runs with tensors for all its inputs, and then for each input alone.
"""

import importlib
import warnings
from typing import Any

import torch

import cygrad

# PyTorch's own method answers, with one matrix of indices. cygrad keeps NumPy's tuple.
DELIBERATE = "np.nonzero("


def kinds(result: Any, library: Any) -> Any:
    if isinstance(result, (tuple, list)):
        return [kinds(each, library) for each in result]
    return "tensor" if isinstance(result, library.Tensor) else "array"


def outcome(library: Any, function: Any, arrays: list[Any], chosen: int | None) -> Any:
    inputs = [library.tensor(x) if chosen in (i, None) else x.copy() for i, x in enumerate(arrays)]
    try:
        return kinds(function(*inputs), library)
    except Exception as error:
        return error


def main() -> int:
    """Print each difference, and return 1 if there is any."""
    samples = importlib.import_module("tests.numpy_interop.numpy_samples")
    total = failures = 0
    with warnings.catch_warnings(action="ignore"):
        for sample in samples.SAMPLES:
            function, arrays = samples.as_function(sample)
            for chosen in (None, *range(len(arrays) if len(arrays) > 1 else 0)):
                theirs, ours = (outcome(each, function, arrays, chosen) for each in (torch, cygrad))
                if isinstance(theirs, Exception) or DELIBERATE in sample:
                    continue
                total += 1
                if ours != theirs:
                    failures += 1
                    inputs = "all inputs" if chosen is None else f"input {chosen}"
                    print(f"{sample}, {inputs}: {ours!r}, where PyTorch gives {theirs}")
    print(f"NumPy on plain tensors: {total - failures} of {total} calls agree with PyTorch")
    return int(failures > 0)
