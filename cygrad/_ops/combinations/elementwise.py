"""Elementwise operators that depend on the dtype, or that call NumPy or CuPy."""

from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.dtypes import get_default_dtype
from cygrad._core.tensor.limits import finfo
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.arrays import on_exact_arrays
from cygrad._ops.copies.shapes import broadcast_shapes
from cygrad._ops.indexing import index_gradients
from cygrad._ops.precision import HALVES

_EXPONENT_BOUND = 4096  # Any larger exponent gives the same zero or infinity.


def broadcast_pair(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    if first.ndim == 0 and first.is_cpu:
        first = first.to(second.device)
    elif second.ndim == 0 and second.is_cpu:
        second = second.to(first.device)
    if first.shape == second.shape:
        return first, second
    shape = broadcast_shapes(first.shape, second.shape)
    return first.expand(shape), second.expand(shape)


def result_type(tensor: Tensor | complex, other: Tensor | complex) -> DType:
    """The dtype in which arithmetic on two tensors or numbers is done."""
    # Promotion looks only at dtypes, and at which operands have dims.
    stand_ins = [
        ops.zeros((1,) * bool(each.ndim), dtype=each.dtype, device="cpu")
        if isinstance(each, Tensor)
        else each
        for each in (tensor, other)
    ]
    return ops.mul(*stand_ins).dtype


def as_operand(number: Tensor | complex, other: Tensor) -> Tensor:
    """A number as a tensor that promotes with `other` as the number would."""
    if isinstance(number, Tensor):
        return number
    return other.new_full((), number, dtype=result_type(number, other))


def alike(first: Tensor, second: Tensor, name: str, kind: str) -> tuple[Tensor, Tensor]:
    """Both in one shape and dtype, which must be of the kind "int" or "float"."""
    dtype = result_type(first, second)
    if (
        dtype.is_complex
        or dtype is ops.dtypes["bool"]
        or dtype.is_floating_point != (kind == "float")
    ):
        raise NotImplementedError(f"{name} is not implemented for {dtype}")
    return broadcast_pair(first.to(dtype), second.to(dtype))


def _call_ufunc(xp: Any, out: Any, first: Any, second: Any, name: str) -> None:
    with np.errstate(all="ignore"):
        getattr(xp, name)(first, second, out=out)


def by_ufunc(first: Tensor, second: Tensor, name: str) -> Tensor:
    """The result has the shape and the dtype of the first."""
    out = ops.empty_like(first)
    on_exact_arrays(_call_ufunc, (out,), (first, second), name)
    return out


def _next_in_bits(start: Tensor, goal: Tensor) -> Tensor:
    whole = ops.dtypes[f"int{8 * start.itemsize}"]
    origin = ops.where(start == 0, start.copysign(goal), start).view(whole)
    outwards = (start == 0) | ((goal > start) == (start > 0))
    moved = ops.where(outwards, origin + 1, origin - 1).view(start.dtype)
    return ops.where(start.isnan(), start, ops.where((start == goal) | goal.isnan(), goal, moved))


def nextafter(start: Tensor, goal: Tensor) -> Tensor:
    if start.is_cuda:  # CuPy would flush denormals.
        return _next_in_bits(start, goal)
    if start.dtype is not ops.dtypes["bfloat16"]:
        return by_ufunc(start, goal, "nextafter")
    # Next to a bfloat16, the float32 differs in its lowest bit, which has to become the 17th.
    here = start.float()
    near = by_ufunc(here, goal.float(), "nextafter")
    bits = near.view(ops.dtypes["int32"])
    moved = ops.where(near.abs() > here.abs(), bits + 0xFFFF, bits) >> 16
    return ops.where(near.isnan(), float("nan"), moved.short().view(start.dtype))


def _call_frexp(xp: Any, mantissa: Any, exponent: Any, values: Any) -> None:
    xp.frexp(values, mantissa, exponent)


def frexp(tensor: Tensor) -> tuple[Tensor, Tensor]:
    parts = ops.empty_like(tensor), ops.empty_like(tensor, dtype=ops.dtypes["int32"])
    on_exact_arrays(_call_frexp, parts, (tensor,))
    return parts


def ldexp(tensor: Tensor, exponent: Tensor) -> Tensor:
    if tensor.is_complex() or exponent.is_complex() or exponent.is_floating_point():
        dtype = result_type(tensor, exponent)
        if dtype in HALVES:  # The power alone may not fit.
            return (tensor.float() * ops.exp2(exponent.float())).to(dtype)
        return tensor * ops.exp2(exponent.to(dtype))
    if not tensor.is_floating_point():
        tensor = tensor.to(get_default_dtype())
    if exponent.dtype.itemsize == 8 or exponent.dtype is ops.dtypes["uint32"]:
        exponent = exponent.double().clamp(-_EXPONENT_BOUND, _EXPONENT_BOUND)
    return ops._ldexp(*broadcast_pair(tensor, exponent.int()))


def heaviside(tensor: Tensor, values: Tensor) -> Tensor:
    if tensor.dtype is not values.dtype:
        raise RuntimeError(f"heaviside needs one dtype, but got {tensor.dtype} and {values.dtype}")
    return ops.where(tensor == 0, values, (tensor > 0).to(tensor.dtype))


def float_power(base: Tensor | complex, exponent: Tensor | complex) -> Tensor:
    if not (isinstance(base, Tensor) or isinstance(exponent, Tensor)):
        raise TypeError("float_power takes at least one tensor")
    dtype = ops.dtypes["complex128" if result_type(base, exponent).is_complex else "float64"]
    return ops.pow(
        *(each.to(dtype) if isinstance(each, Tensor) else each for each in (base, exponent))
    )


def real_multiple(tensor: Tensor, factor: float) -> Tensor:
    if tensor.is_complex():
        raise RuntimeError(f"angles are real, but the tensor has {tensor.dtype}")
    return tensor * factor


def positive(tensor: Tensor) -> Tensor:
    if tensor.dtype is ops.dtypes["bool"]:
        raise RuntimeError("unary + is not defined for a tensor of booleans")
    return tensor


def filled_copy(tensor: Tensor, value: Tensor | complex) -> Tensor:
    if isinstance(value, Tensor):
        return index_gradients.writable_copy(tensor, value).fill_(value)
    return tensor.clone().fill_(value)


def nan_to_num(
    tensor: Tensor, nan: float | None, posinf: float | None, neginf: float | None
) -> Tensor:
    if tensor.is_complex():
        real, imag = (nan_to_num(part, nan, posinf, neginf) for part in (tensor.real, tensor.imag))
        return ops._complex(real, imag)
    if not tensor.is_floating_point():
        return tensor.clone()
    largest = finfo(tensor.dtype).max
    return ops._finite(
        tensor,
        0.0 if nan is None else nan,
        largest if posinf is None else posinf,
        -largest if neginf is None else neginf,
    )


def parts(first: Tensor, second: Tensor, name: str) -> tuple[Tensor, Tensor]:
    """The two real tensors that make a complex one, broadcast."""
    dtype = first.dtype
    if second.dtype is not dtype or not dtype.is_floating_point or dtype.itemsize < 4:
        raise RuntimeError(
            f"{name} takes two tensors of float32 or two of float64, but got {dtype} and "
            f"{second.dtype}"
        )
    return broadcast_pair(first, second)


def polar(magnitude: Tensor, angle: Tensor) -> Tensor:
    magnitude, angle = parts(magnitude, angle, "polar")
    return ops._complex(magnitude * angle.cos(), magnitude * angle.sin())
