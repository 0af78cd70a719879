"""The long tail: kernels that call NumPy or CuPy on a tensor's own memory."""

from typing import Any

import numpy as np

from cygrad._core.conversion import expose, from_cupy, from_numpy
from cygrad._core.dtypes import dtype as DType
from cygrad._core.registry import ops
from cygrad._core.size import normalize_dim
from cygrad._core.tensor import Tensor


def module_of(tensor: Tensor) -> Any:
    """NumPy or CuPy."""
    return tensor.device._backend.array_module()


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


def cumsum(tensor: Tensor, dim: int, dtype: DType | None) -> Tensor:
    dim = normalize_dim(dim, tensor.ndim)
    inexact = tensor.is_floating_point() or tensor.is_complex()
    dtype = dtype or (tensor.dtype if inexact else ops.dtypes["int64"])
    tensor = tensor.to(dtype)
    if tensor.ndim == 0 or tensor.numel() == 0:
        return tensor.clone()
    # A running sum is not pairwise, so it needs the width.
    wide = "complex128" if dtype.is_complex else "float64" if dtype.is_floating_point else "int64"
    with np.errstate(all="ignore"):
        return adopt(module_of(tensor).cumsum(expose(tensor), axis=dim, dtype=wide)).to(dtype)
