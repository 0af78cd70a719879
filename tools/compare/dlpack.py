"""DLPack both ways with PyTorch: values, dtypes, strides, shared memory and its lifetime."""

import gc
import itertools
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import cygrad
from cygrad._core.registry import ops

DTYPES = " ".join(ops.dtypes)
LAYOUTS: dict[str, Callable[[Any], Any]] = {
    "contiguous": lambda x: x,
    "transposed": lambda x: x.t(),
    "sliced": lambda x: x[1:, 1::2],
    "0-d": lambda x: x[1, 2],
    "empty": lambda x: x[:0],
}
ROUTES: dict[str, Callable[[Any, Any, Any], Any]] = {
    "protocol": lambda giver, taker, x: taker.from_dlpack(x),
    "capsule": lambda giver, taker, x: taker.from_dlpack(giver.to_dlpack(x)),
    "versioned capsule": lambda giver, taker, x: taker.from_dlpack(
        x.__dlpack__(max_version=(1, 0))
    ),
}


def fault(giver: Any, taker: Any, dtype: str, layout: str, route: str) -> str | None:
    memory = np.arange(1, 13).reshape(3, 4).astype(dtype.replace("bfloat", "uint"))
    alive = weakref.ref(memory)
    given = LAYOUTS[layout](giver.from_numpy(memory).view(getattr(giver, dtype)))
    taken = ROUTES[route](giver, taker, given)
    if not isinstance(taken, taker.Tensor) or taken.dtype != getattr(taker, dtype):
        return f"the result is {taken!r}"
    if tuple(taken.shape) != tuple(given.shape) or taken.tolist() != given.tolist():
        return f"{given!r} became {taken!r}"
    if not taken.numel():
        return None
    if taken.stride() != given.stride():
        return f"the strides {given.stride()} became {taken.stride()}"
    taken.zero_()
    if given.any():
        return "a write did not reach the giver"
    del memory, given
    if alive() is None:
        return "the memory was freed while in use"
    del taken
    if alive() is not None:
        gc.collect()
    return None if alive() is None else "the memory was never freed"


def special_faults() -> list[str]:
    faults = []
    if torch.from_dlpack(cygrad.arange(3)[::-1]).tolist() != [2, 1, 0]:
        faults.append("negative strides gave other values")
    pairs: list[tuple[Any, Any]] = [(cygrad, torch), (torch, cygrad)]
    for giver, taker in pairs:
        x = giver.ones(2)
        if taker.from_dlpack(x, copy=True).data_ptr() == x.data_ptr():
            faults.append(f"{taker.__name__} shared memory in spite of copy=True")
        try:
            taker.from_dlpack(x.requires_grad_())
        except BufferError:
            continue
        faults.append(f"{taker.__name__} took a tensor that requires grad")
    return faults


def main() -> int:
    """Print each fault, and return 1 if there is any."""
    directions = ((cygrad, torch), (torch, cygrad))
    cases = list(itertools.product(directions, DTYPES.split(), LAYOUTS, ROUTES))
    faults = special_faults()
    for (giver, taker), *options in cases:
        if found := fault(giver, taker, *options):
            faults.append(f"from {giver.__name__}, {', '.join(options)}: {found}")
    print(*faults, f"DLPack: {len(faults)} faults in {len(cases)} exchanges", sep="\n")
    return int(bool(faults))
