"""The operators that take any number of tensors as separate arguments. Their entries take lists."""

from collections.abc import Sequence
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.contractions.einsum_plans import from_sublists
from cygrad._ops.copies.shapes import broadcast_shapes

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "block_diag",
    "broadcast_shapes",
    "broadcast_tensors",
    "cartesian_prod",
    "einsum",
    "meshgrid",
]


def _listed(arguments: Sequence[Any]) -> Sequence[Any]:
    """The tensors, whether they were given one by one or as one list."""
    is_list = len(arguments) == 1 and isinstance(arguments[0], (list, tuple))
    return arguments[0] if is_list else arguments


def _each(function: Any, arguments: Sequence[Any]) -> Any:
    if len(arguments) == 1 and isinstance(arguments[0], Tensor):
        return function(arguments[0])
    return tuple(map(function, _listed(arguments)))


def atleast_1d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """A view of each tensor with at least one dim."""
    return _each(ops.atleast_1d, tensors)


def atleast_2d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """A view of each tensor with at least two dims. A vector becomes a row."""
    return _each(ops.atleast_2d, tensors)


def atleast_3d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """A view of each tensor with at least three dims. A matrix gets a last one."""
    return _each(ops.atleast_3d, tensors)


def block_diag(*tensors: Tensor) -> Tensor:
    """A matrix with the given ones along its diagonal, and zeros elsewhere."""
    return ops.block_diag(tensors)


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Views of the tensors, all expanded to one shape."""
    return ops.broadcast_tensors(tensors)


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """A row for each way to take one element from each vector."""
    return ops.cartesian_prod(tensors)


def einsum(*args: Any) -> Tensor:
    """Sums of products, as `einsum("ij,jk->ik", a, b)` or `einsum(a, [0, 1], b, [1, 2], [0, 2])`.

    Operands are multiplied in pairs, in an order that keeps the arithmetic small.
    """
    if len(args) < 2:
        raise ValueError("einsum() needs an equation and an operand, or an operand and subscripts")
    if isinstance(args[0], Tensor):
        return ops.einsum(*from_sublists(args))
    return ops.einsum(args[0], _listed(args[1:]))


def meshgrid(
    *tensors: Tensor | Sequence[Tensor], indexing: str | None = None
) -> tuple[Tensor, ...]:
    """The coordinates of a grid, as views of the vectors. `"xy"` swaps the first two dims."""
    return ops.meshgrid(_listed(tensors), indexing=indexing)
