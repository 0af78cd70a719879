"""The rarer ways to make a tensor: from its parts, or over memory that something else owns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor import conversion, dlpack
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.dtypes import get_default_dtype
from cygrad._core.tensor.generators import finish
from cygrad._core.tensor.tensor import Tensor, install

__all__ = ["asarray", "complex", "empty_permuted", "frombuffer", "scalar_tensor"]


def scalar_tensor(
    s: Any,
    *,
    dtype: DType | None = None,
    layout: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A 0-d tensor, of the default dtype unless another is given."""
    made = ops.full((), s, dtype=dtype or get_default_dtype(), device=device)
    return finish(made, requires_grad, None, layout, pin_memory)


def complex(real: Tensor, imag: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Complex numbers from their two parts."""
    if out is not None and out.dtype is not real.dtype.to_complex():
        raise RuntimeError(f"complex gives {real.dtype.to_complex()}, but out has {out.dtype}")
    return ops.complex(real, imag, out=out)


def empty_permuted(
    size: Sequence[int],
    physical_layout: Sequence[int],
    *,
    dtype: DType | None = None,
    layout: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor of unset values, whose dims lie in memory in the given order, outermost first."""
    if sorted(physical_layout) != list(range(len(size))):
        raise RuntimeError(f"{list(physical_layout)} is not an order of {len(size)} dims")
    strides, step = [0] * len(size), 1
    for dim in reversed(physical_layout):
        strides[dim], step = step, step * max(size[dim], 1)
    made = ops.empty_strided(size, strides, dtype=dtype, device=device)
    return finish(made, requires_grad, None, layout, pin_memory)


def new_empty_strided(
    self: Tensor,
    size: Any,
    stride: Any,
    *,
    dtype: DType | None = None,
    layout: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`empty_strided`, with this tensor's dtype and device."""
    device = self.device if device is None else device
    made = ops.empty_strided(size, stride, dtype=dtype or self.dtype, device=device)
    return finish(made, requires_grad, None, layout, pin_memory)


def frombuffer(
    buffer: Any, *, dtype: DType, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> Tensor:
    """A vector over the memory of an object with the buffer protocol, from the byte `offset`."""
    if not isinstance(dtype, DType):
        raise TypeError(f"argument 'dtype' must be cygrad.dtype, not {dtype!r}")
    # The view keeps the buffer from being resized or closed under the tensor.
    stored = np.uint16 if dtype._name == "bfloat16" else dtype._numpy
    array = np.frombuffer(memoryview(buffer), stored, count, offset)
    return conversion.from_numpy(array).view(dtype).detach().requires_grad_(requires_grad)


def _has_buffer(obj: Any) -> bool:
    try:
        memoryview(obj).release()
    except TypeError:
        return False
    return True


def asarray(
    obj: Any,
    *,
    dtype: DType | None = None,
    device: Any = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """`obj` as a tensor. It shares memory if it can, unless `copy` demands or forbids a copy."""
    if isinstance(obj, Tensor):
        shared = obj
    elif hasattr(obj, "_as"):  # A storage.
        shared = obj._as(dtype or get_default_dtype())
    elif isinstance(obj, np.ndarray) and copy is False:
        if obj.dtype.kind == "u" and obj.itemsize > 1:
            raise ValueError(f"a tensor cannot share the memory of an array of {obj.dtype}")
        shared = conversion.from_numpy(obj)
    elif isinstance(obj, np.ndarray):
        shared = conversion.as_tensor(obj, dtype)
    elif hasattr(obj, "__dlpack__") or dlpack.is_capsule(obj):
        shared = dlpack.from_dlpack(obj)
    elif hasattr(obj, "__cuda_array_interface__"):
        shared = conversion.over_gpu_memory(obj)
    elif not isinstance(obj, np.generic) and _has_buffer(obj):
        shared = frombuffer(obj, dtype=dtype or get_default_dtype())
    elif copy is False:
        raise ValueError(f"a tensor cannot share the memory of a {type(obj).__name__}")
    else:
        shared, copy = conversion.as_tensor(obj, dtype, device), None
    made = shared.to(device, dtype, copy=bool(copy))
    if copy is False and made is not shared:
        raise ValueError("a tensor cannot share memory across dtypes or devices")
    if requires_grad is None or requires_grad == made.requires_grad:
        return made
    return made.detach().requires_grad_(requires_grad)


install("new_empty_strided", new_empty_strided)
