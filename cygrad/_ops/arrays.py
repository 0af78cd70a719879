"""The long tail: kernels that call NumPy or CuPy on a tensor's own memory."""

from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.conversion import from_cupy, from_numpy
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose
from cygrad._core.tensor.values import module_of as module_of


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
