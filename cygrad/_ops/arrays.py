"""What kernels that call NumPy or CuPy share.

`adopt`, `module_of` and `nonzero_columns` are for results whose shapes depend on the data. Any
other kernel is a launch of `on_arrays`.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from cygrad._core.dispatch.host import on_arrays
from cygrad._core.registry import ops
from cygrad._core.tensor.conversion import from_cupy, from_numpy
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose
from cygrad._core.tensor.values import module_of as module_of

_RUN = 1 << 14
_WIDER = {"bfloat16": "float64", "float32": "float64", "complex64": "complex128"}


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


def _in_double(tensor: Tensor) -> Any:
    """The dtype in which CuPy is given the tensor."""
    name = _WIDER.get(str(tensor.dtype).rpartition(".")[2])
    return ops.dtypes[name] if name else tensor.dtype


def on_exact_arrays(
    function: Callable[..., None], outputs: Sequence[Tensor], inputs: Sequence[Tensor], *rest: Any
) -> None:
    """`on_arrays`, but CuPy computes in double precision, since it flushes float32's denormals."""
    if not outputs[0].is_cuda:
        on_arrays(function, outputs, inputs, *rest)
        return
    wide = [
        x if _in_double(x) is x.dtype else x.new_empty(x.shape, dtype=_in_double(x))
        for x in outputs
    ]
    on_arrays(function, wide, [each.to(_in_double(each)) for each in inputs], *rest)
    for output, result in zip(outputs, wide, strict=True):
        if result is not output:
            output.copy_(result)


def adopt(array: Any) -> Tensor:
    """A tensor over an array that nothing else refers to."""
    return (
        from_numpy(np.asarray(array))
        if isinstance(array, (np.ndarray, np.generic))
        else (from_cupy(array))
    )


def nonzero_columns(tensor: Tensor) -> list[Tensor]:
    """For each dim, the indices of the elements that are not zero."""
    if tensor.is_cuda and tensor.dtype is not ops.dtypes["bool"]:
        tensor = tensor != 0  # CuPy would take a denormal for zero.
    return [adopt(column) for column in module_of(tensor).nonzero(expose(tensor))]


def nonzero(tensor: Tensor) -> Tensor:
    if tensor.ndim == 0:
        return ops.empty((int(bool(tensor)), 0), dtype=ops.dtypes["int64"], device=tensor.device)
    return ops.stack(nonzero_columns(tensor), 1)
