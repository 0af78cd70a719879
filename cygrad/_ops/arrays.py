"""What kernels that call NumPy or CuPy share.

`adopt`, `module_of` and `nonzero_columns` are for results whose shapes depend on the data. Any
other kernel is a launch of `on_arrays`.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.conversion import from_cupy, from_numpy
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose
from cygrad._core.tensor.values import module_of as module_of

_RUN = 1 << 14


def runs(xp: Any, out: Any, inputs: Sequence[Any], dtypes: Sequence[Any]) -> Iterator[Any]:
    """For a launch's function: matching parts of its output and its inputs, in row-major order.

    They come in `dtypes`, and on the host they are short, so that temporaries need little memory.
    """
    if xp is not np:
        part = xp.empty(out.shape, dtypes[0])
        yield part, *(each.astype(dtype) for each, dtype in zip(inputs, dtypes[1:], strict=True))
        out[...] = part
        return
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    access: Any = [["writeonly"]] + [["readonly"]] * len(inputs)
    with (
        np.errstate(all="ignore"),
        np.nditer([out, *inputs], flags, access, dtypes, "C", "unsafe", buffersize=_RUN) as parts,
    ):
        yield from parts


def adopt(array: Any) -> Tensor:
    """A tensor over an array that nothing else refers to."""
    return (
        from_numpy(np.asarray(array))
        if isinstance(array, (np.ndarray, np.generic))
        else (from_cupy(array))
    )


def nonzero_columns(tensor: Tensor) -> list[Tensor]:
    """For each dim, the indices of the elements that are not zero."""
    return [adopt(column) for column in module_of(tensor).nonzero(expose(tensor))]


def nonzero(tensor: Tensor) -> Tensor:
    if tensor.ndim == 0:
        return ops.empty((int(bool(tensor)), 0), dtype=ops.dtypes["int64"], device=tensor.device)
    return ops.stack(nonzero_columns(tensor), 1)
