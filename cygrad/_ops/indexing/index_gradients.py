"""The gradients of indexed reads and writes. Of several writes to one place, the last gets all."""

import math
from collections.abc import Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.transforms.vmap_levels import batched_like

Indices = Sequence[Tensor | None]


def _numbered(like: Tensor) -> Tensor:
    return ops.arange(math.prod(like.shape), device=like.device).view(like.shape)


def _fit(grad: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Values may have more leading dims of length 1 than the place that they are written to."""
    return (
        grad.view((1,) * (len(shape) - grad.ndim) + grad.shape) if len(shape) > grad.ndim else grad
    )


def _indexed_part(shape: tuple[int, ...], indices: Indices) -> list[int]:
    """The shape with 1 in the dims that no index reaches, along which the same write wins."""
    masks = ops.dtypes["bool"], ops.dtypes["uint8"]
    part: list[int] = []
    for index in indices:
        reach = index.ndim if index is not None and index.dtype in masks else 1
        part += [1] if index is None else shape[len(part) : len(part) + reach]
    return part + [1] * (len(shape) - len(part))


def put_values_backward(
    grad: Tensor, indices: Indices, shape: tuple[int, ...], accumulate: bool
) -> Tensor:
    picked = ops.index(grad, indices)
    if accumulate:
        return _fit(picked, shape)
    given = [index for index in indices if index is not None]
    if not (len(given) == 1 and given[0].dtype is ops.dtypes["bool"]):
        part = _indexed_part(grad.shape, indices)
        writers = _numbered(ops.index(grad.new_zeros(()).expand(part), indices))
        winners = batched_like(writers, indices).new_empty(part).index_put_(indices, writers)
        picked = ops.where(ops.index(winners, indices) == writers, picked, 0)
    return _fit(picked, shape)


def gather_last(tensor: Tensor, dim: int, index: Tensor) -> Tensor:
    """`gather`, with zero for every use of a place but the last."""
    writers = _numbered(index)
    winners = ops.scatter(writers.new_zeros(tensor.shape), dim, index, writers)
    return ops.where(ops.gather(winners, dim, index) == writers, ops.gather(tensor, dim, index), 0)


def scatter_source_backward(
    grad: Tensor, dim: int, index: Tensor, shape: tuple[int, ...], accumulate: bool
) -> Tensor:
    if index.numel() == 0:
        return grad.new_zeros(shape)
    picked = (ops.gather if accumulate else ops._gather_last)(grad, dim, index)
    if picked.numel() == math.prod(shape):
        return picked.reshape(shape)
    whole = picked.new_zeros(shape)
    whole[tuple(slice(length) for length in picked.shape)] = picked
    return whole


def gather_backward(grad: Tensor, shape: tuple[int, ...], dim: int, index: Tensor) -> Tensor:
    return batched_like(grad, (index,)).new_zeros(shape).scatter_add_(dim, index, grad)


def index_select_backward(grad: Tensor, shape: tuple[int, ...], dim: int, index: Tensor) -> Tensor:
    if not shape:
        return grad
    indices = (*[None] * (dim % len(shape)), index.reshape(-1).long())
    return ops._summed_at(grad, shape, indices)


def writable_copy(tensor: Tensor, *others: Tensor | None) -> Tensor:
    """A copy of `tensor`, into which values that come from `others` can be written."""
    return batched_like(tensor, others).clone()


def summed_at(values: Tensor, shape: tuple[int, ...], indices: Indices) -> Tensor:
    return batched_like(values, indices).new_zeros(shape).index_put_(indices, values, True)


def masked_fill(tensor: Tensor, mask: Tensor, value: Tensor | complex) -> Tensor:
    if isinstance(value, Tensor):
        if value.ndim:
            raise RuntimeError(
                "masked_fill only supports a 0-dimensional value tensor, but got tensor with "
                f"{value.ndim} dimension(s)."
            )
        if value.is_complex() and not tensor.is_complex():
            raise RuntimeError(f"masked_fill cannot write a complex value into {tensor.dtype}")
        if tensor.dtype is ops.dtypes["bool"] or value.is_floating_point() or value.is_complex():
            value = value.to(tensor.dtype)
        else:  # `fill_` refuses an integer that does not fit.
            value = value.new_empty((), dtype=tensor.dtype).fill_(value)
    elif not tensor.is_floating_point() or isinstance(value, complex):
        value = ops.full((), value, dtype=tensor.dtype, device="cpu")
    return ops._masked_fill(tensor, mask, value)
