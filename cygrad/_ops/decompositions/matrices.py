"""What the operators of linear algebra share: checks, failures, batches and the library."""

import cmath
import functools
import importlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cygrad._core.dispatch.modes import is_grad_enabled
from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.levels import levels_in, lower

# The gradient of each result, or None where it got none.
Grads = Sequence[Tensor | None]


class LinAlgError(RuntimeError):
    """A matrix is singular or not positive definite, or an iteration did not converge."""

    __module__ = "cygrad.linalg"


_FAILURES = {
    "singular": "the input matrix is singular (diagonal element {} of its factor is zero)",
    "indefinite": "the input is not positive-definite (its leading minor of order {} is not)",
    "not finite": "the input matrix contained non-finite values",
    "diverged": "the algorithm failed to converge (error code {})",
}
_ROUTINES = {
    "cpu": "cygrad._ops.decompositions.lapack",
    "cuda": "cygrad._ops.decompositions.cusolver",
}


@functools.cache
def _routines_on(device_type: str) -> Any:
    return importlib.import_module(_ROUTINES[device_type])


def routines(tensor: Tensor) -> Any:
    """`lapack` or `cusolver`, which have the same functions. Importing either takes a while."""
    return _routines_on(tensor.device.type)


def refuse_failure(info: Tensor, name: str, failure: str) -> Tensor:
    """Raise for the first matrix whose status is not zero."""
    codes = info.reshape(-1).tolist() if info.ndim else [info.item()]
    if any(codes):
        position, code = next(each for each in enumerate(codes) if each[1])
        where = f"(Batch element {position}): " if info.ndim else ""
        raise LinAlgError(f"{name}: {where}{_FAILURES[failure].format(code)}")
    return info


def no_derivative(grad: Any, name: str) -> Tensor:
    raise NotImplementedError(f"the derivative of {name} is not implemented")


def first_zero_on_diagonal(factor: Tensor) -> Tensor:
    """Its position counted from 1, or 0, as LAPACK reports it."""
    zero = diagonal(factor) == 0
    padded = ops.cat([zero.new_zeros((*zero.shape[:-1], 1)), zero], -1)
    return padded.to(ops.dtypes["int32"]).argmax(-1).to(ops.dtypes["int32"])


def check_inexact(name: str, tensor: Tensor) -> None:
    if not (tensor.is_floating_point() or tensor.is_complex()):
        raise RuntimeError(
            f"{name}: Expected a floating point or complex tensor as input. Got {tensor.dtype}"
        )


def check_shape(name: str, tensor: Tensor, square: bool = False) -> None:
    shape = tensor.shape
    if len(shape) < 2:
        raise RuntimeError(f"{name}: a matrix must have at least 2 dimensions, not {len(shape)}")
    if square and shape[-1] != shape[-2]:
        raise RuntimeError(
            f"{name}: the input must be batches of square matrices, but they are {shape[-2]} by "
            f"{shape[-1]} matrices"
        )


def checked(name: str, tensor: Tensor, square: bool = False) -> Tensor:
    """The tensor, if it holds matrices in a dtype that LAPACK has."""
    check_shape(name, tensor, square)
    check_inexact(name, tensor)
    if tensor.dtype is ops.dtypes["float16"]:
        raise RuntimeError(f"{name}: Low precision dtypes not supported. Got {tensor.dtype}")
    return tensor


def check_same_dtype(name: str, first: Tensor, second: Tensor) -> None:
    if first.dtype is not second.dtype:
        raise RuntimeError(
            f"{name}: Expected both tensors to have the same dtype, but got {first.dtype} and "
            f"{second.dtype}"
        )


def check_system(name: str, matrix: Tensor, rhs: Tensor, left: bool = True) -> None:
    checked(name, matrix, square=True)
    check_shape(name, rhs)
    check_same_dtype(name, matrix, rhs)
    if matrix.shape[-1] != rhs.shape[-2 if left else -1]:
        raise RuntimeError(
            f"{name}: Incompatible shapes of A and B for the equation "
            f"{'AX = B' if left else 'XA = B'} ({list(matrix.shape)} and {list(rhs.shape)})"
        )


def is_recorded(tensor: Tensor) -> bool:
    return tensor.requires_grad and is_grad_enabled()


def is_surely_finite(tensor: Tensor) -> bool:
    """One quick pass, which huge numbers can fail too.

    LAPACK and BLAS skip work for zeros and compare with NaN, so they lose NaN and infinities. What
    fails this test is done again in plain arithmetic, or is kept from them.
    """
    return cmath.isfinite(tensor.sum().item())


def spoilt(tensor: Tensor, mask: Tensor) -> Tensor:
    """With NaN under the mask."""
    return ops.where(mask, complex(math.nan, math.nan) if tensor.is_complex() else math.nan, tensor)


def may_hold(mask: Tensor) -> bool:
    """Whether a rare case needs handling, under vmap for any example."""
    return bool((lower(mask, levels_in(mask)) if mask._is_batched() else mask).any())


def zero_or_infinite(tensor: Tensor) -> Tensor:
    """A division by zero in which 0 / 0 is 0.

    It is linear, so its derivative is the same map: a tangent that meets it is not dropped, as it
    would be by a mask on the gradient's values.
    """
    huge = 2.0**1000 if tensor.dtype.to_real().itemsize == 8 else 2.0**120
    return tensor * huge * huge * huge


def epsilon(dtype: DType) -> float:
    return 2.0**-52 if dtype.to_real().itemsize == 8 else 2.0**-23


def adjoint(matrix: Tensor) -> Tensor:
    transposed = ops.transpose(matrix, -1, -2)
    return ops.conj(transposed) if matrix.is_complex() else transposed


def diagonal(matrix: Tensor) -> Tensor:
    return ops.diagonal(matrix, 0, -2, -1)


def identity(like: Tensor) -> Tensor:
    """One identity matrix with as many rows as `like`."""
    return ops.eye(like.shape[-2], dtype=like.dtype, device=like.device)


def as_matrix(scalars: Tensor) -> Tensor:
    """One number for each matrix, shaped to scale it."""
    return scalars.unsqueeze(-1).unsqueeze(-1)


def or_zeros(grad: Tensor | None, result: Tensor) -> Tensor:
    return ops.zeros_like(result) if grad is None else grad


def common_batch(first: Sequence[int], second: Sequence[int]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(tuple(first), tuple(second))
    except ValueError:
        raise RuntimeError(
            f"The batch dimensions {list(first)} and {list(second)} do not broadcast"
        ) from None


def spread(tensor: Tensor, batch: tuple[int, ...], own_dims: int = 2) -> Tensor:
    shape = (*batch, *tensor.shape[-own_dims:])
    return tensor if tensor.shape == shape else tensor.expand(shape)


def solve_broadcast(solve: Callable[..., Tensor], rhs: Tensor, *factors: Tensor) -> Tensor:
    """`solve(rhs, *factors)` with one batch shape. The first factor is a matrix."""
    own, theirs = factors[0].shape[:-2], rhs.shape[:-2]
    if own == theirs:
        return solve(rhs, *factors)
    if not own:  # One system with many columns, rather than a copy of the matrix for each.
        columns = rhs.movedim(-2, 0)
        flat = columns.reshape(columns.shape[0], math.prod(columns.shape[1:]))
        return solve(flat, *factors).reshape(columns.shape).movedim(0, -2)
    batch = common_batch(own, theirs)
    return solve(spread(rhs, batch), *[spread(f, batch, f.ndim - len(own)) for f in factors])


def holds_vectors(matrix: Tensor, rhs: Tensor) -> bool:
    """NumPy 1's rule for telling right-hand sides that are vectors from those that are matrices."""
    return rhs.ndim == 1 or rhs.shape == matrix.shape[:-1]
