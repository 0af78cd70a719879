"""What the operators of linear algebra share: checks, failures, results and batches."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cygrad._core.dispatch.host import require_zeros
from cygrad._core.dispatch.modes import is_grad_enabled, is_plain
from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.tangents import is_differentiated
from cygrad._ops.precision import is_half

# The gradient of each result, or None where it got none.
Grads = Sequence[Tensor | None]
TwoGrads = tuple[Tensor | None, Tensor | None]


class LinAlgError(RuntimeError):
    """A matrix is singular or not positive definite, or an iteration did not converge."""

    __module__ = "cygrad.linalg"


_FAILURES = {
    "singular": "the input matrix is singular (diagonal element {} of its factor is zero)",
    "indefinite": "the input is not positive-definite (its leading minor of order {} is not)",
    "not finite": "the input matrix contained non-finite values",
    "diverged": "the algorithm failed to converge (error code {})",
}
# The status of an SVD whose matrix is not finite.
NOT_FINITE = -4


def _error_for(context: tuple[str, str, int], position: int, code: int) -> LinAlgError:
    name, failure, batch_dims = context
    if code == NOT_FINITE:
        return LinAlgError(f"{name}: the algorithm failed because {_FAILURES['not finite']}")
    where = f"(Batch element {position}): " if batch_dims else ""
    return LinAlgError(f"{name}: {where}{_FAILURES[failure].format(code)}")


def refuse_failure(info: Tensor, name: str, failure: str) -> Tensor:
    """Raise for the first matrix whose status is not zero."""
    require_zeros(info, _error_for, (name, failure, info.ndim))
    return info


def new_statuses(matrix: Tensor) -> Tensor:
    return matrix.new_empty(matrix.shape[:-2], dtype=ops.dtypes["int32"])


def new_numbers(matrix: Tensor) -> Tensor:
    """An unset number for each matrix."""
    return matrix.new_empty(matrix.shape[:-2])


def new_by_columns(matrix: Tensor, rows: int, columns: int) -> Tensor:
    """An unset matrix for each one of the batch, laid out as LAPACK writes it."""
    return matrix.new_empty((*matrix.shape[:-2], columns, rows)).mT


def new_vectors(matrix: Tensor, dtype: DType) -> Tensor:
    """An unset vector for each matrix, as long as its diagonal."""
    shape = matrix.shape
    return matrix.new_empty((*shape[:-2], min(shape[-2:])), dtype=dtype)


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
    if is_half(tensor):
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


def has_derivative(tensor: Tensor) -> bool:
    """Whether what is computed from the tensor here gets a gradient or a tangent through it."""
    return not is_plain() and is_differentiated(tensor)


def spoilt(tensor: Tensor, mask: Tensor) -> Tensor:
    """With NaN under the mask."""
    return ops.where(mask, complex(math.nan, math.nan) if tensor.is_complex() else math.nan, tensor)


def zero_or_infinite(tensor: Tensor, mask: Tensor) -> Tensor:
    """Under the mask, a division by zero in which 0 / 0 is 0.

    It is linear, so its derivative is the same map: a tangent that meets it is not dropped, as it
    would be by a mask on the gradient's values.
    """
    return ops._blown_up(
        tensor, mask, 2.0**1000 if tensor.dtype.to_real().itemsize == 8 else 2.0**120
    )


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


def spread(matrix: Tensor, batch: tuple[int, ...]) -> Tensor:
    shape = (*batch, *matrix.shape[-2:])
    return matrix if matrix.shape == shape else matrix.expand(shape)


def solve_broadcast(solve: Callable[..., Tensor], rhs: Tensor, *factors: Tensor) -> Tensor:
    """`solve(rhs, *factors)` with one batch shape. The first factor is a matrix."""
    own, theirs = factors[0].shape[:-2], rhs.shape[:-2]
    if own == theirs:
        return solve(rhs, *factors)
    batch = common_batch(own, theirs)
    rhs, sizes = spread(rhs, batch), (1,) * (len(batch) - len(own)) + own
    # Systems that share a matrix become one with many columns, which has one gradient for it.
    shared = [dim for dim, size in enumerate(sizes) if size == 1]
    kept = [dim for dim, size in enumerate(sizes) if size != 1]
    order, systems = (*kept, len(batch), *shared, len(batch) + 1), [sizes[dim] for dim in kept]
    columns = rhs.permute(order)
    flat = columns.reshape(*systems, rhs.shape[-2], math.prod(columns.shape[len(kept) + 1 :]))
    if len(own) != len(kept):
        factors = tuple(each.reshape(*systems, *each.shape[len(own) :]) for each in factors)
    back = [order.index(dim) for dim in range(len(order))]
    return solve(flat, *factors).reshape(columns.shape).permute(back)


def holds_vectors(matrix: Tensor, rhs: Tensor) -> bool:
    """NumPy 1's rule for telling right-hand sides that are vectors from those that are matrices."""
    return rhs.ndim == 1 or rhs.shape == matrix.shape[:-1]
