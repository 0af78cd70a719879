"""Reads and writes at positions, in terms of `index`, `index_put_`, `gather` and `scatter_`."""

import math
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.checks import require
from cygrad._ops.copies.shapes import broadcast, broadcast_shapes
from cygrad._ops.indexing import index_gradients
from cygrad._ops.indexing.indexing import refuse_outside
from cygrad._ops.precision import is_half
from cygrad._ops.rearranging.joining import at_least

_FEW_POSITIONS = 16  # Below one for so many elements, dividing them up beats a contiguous copy.


def _check_index(index: Tensor, name: str) -> None:
    if index.dtype not in (ops.dtypes["int64"], ops.dtypes["int32"]):
        raise RuntimeError(f"{name}(): Expected dtype int32 or int64 for index, not {index.dtype}")


def _check_dtypes(tensor: Tensor, source: Tensor, name: str) -> None:
    if tensor.dtype is not source.dtype:
        raise RuntimeError(
            f"{name}(): self and source must have the same dtype, but got {tensor.dtype} and "
            f"{source.dtype}"
        )


def _along(tensor: Tensor, dim: int, index: Tensor, name: str) -> tuple[Tensor | None, ...]:
    _check_index(index, name)
    if index.ndim > 1:
        raise IndexError(f"{name}(): Index is supposed to be a vector, but is {index.ndim}-D")
    return (*[None] * normalize_dim(dim, tensor.ndim), at_least(index, 1))


def _slices_for(tensor: Tensor, dim: int, index: Tensor, source: Tensor, name: str) -> Tensor:
    """`source`, once it is known to hold one slice of `tensor` for each index."""
    _check_dtypes(tensor, source, name)
    shape = list(tensor.shape or (1,))
    refuse_outside(index, shape[dim], tensor)
    shape[dim] = index.numel()
    if list(source.shape or (1,)) != shape:
        raise RuntimeError(
            f"{name}(): for {index.numel()} indices into dimension {dim} of {list(tensor.shape)}, "
            f"source must have shape {shape}, but has {list(source.shape)}"
        )
    return at_least(source, 1)


def index_add(tensor: Tensor, dim: int, index: Tensor, source: Tensor, alpha: complex) -> Tensor:
    indices = _along(tensor, dim, index, "index_add")
    source = _slices_for(tensor, dim, index, source, "index_add")
    target = at_least(tensor, 1)
    if alpha == 1:
        target.index_put_(indices, source, True)
    elif is_half(tensor):
        target.index_put_(indices, _scaled_sums(target, dim, index.reshape(-1), source, alpha))
    else:
        target.index_put_(indices, source * source.new_full((), alpha), True)
    return tensor


def _scaled_sums(tensor: Tensor, dim: int, index: Tensor, source: Tensor, alpha: complex) -> Tensor:
    """For each index, the slice that `index_add` leaves there, rounded to 16 bits only once."""
    slots = ops.searchsorted(index.sort()[0], index)
    sums = source.new_zeros(source.shape, dtype=ops.dtypes["float32"])
    sums = sums.index_add(dim, slots, source.float()).index_select(dim, slots)
    return ops.add(tensor.index_select(dim, index), sums, alpha=alpha).to(tensor.dtype)


def index_copy(tensor: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    indices = _along(tensor, dim, index, "index_copy")
    source = _slices_for(tensor, dim, index, source, "index_copy")
    at_least(tensor, 1).index_put_(indices, source)
    return tensor


def index_fill(tensor: Tensor, dim: int, index: Tensor, value: Tensor | complex) -> Tensor:
    if not isinstance(value, Tensor):
        value = ops.full((), value, dtype=tensor.dtype, device=tensor.device)
    elif value.ndim:
        raise RuntimeError(f"index_fill() takes a 0-dimensional value, but got {value.ndim}-D")
    indices = _along(tensor, dim, index, "index_fill")
    at_least(tensor, 1).index_put_(indices, value.to(tensor.dtype))
    return tensor


def spread_for_reduce(
    tensor: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str
) -> tuple[Tensor, Tensor]:
    """The index and the source of `index_reduce`, as `scatter_reduce` takes them."""
    if reduce not in ("prod", "mean", "amax", "amin"):
        raise RuntimeError(
            f"index_reduce(): reduce must be prod, mean, amax or amin, not {reduce!r}"
        )
    before = len(_along(tensor, dim, index, "index_reduce")) - 1
    source = _slices_for(tensor, dim, index, source, "index_reduce")
    shape = (index.numel(), *[1] * (source.ndim - 1 - before))
    return index.long().reshape(shape).expand(source.shape), source


def _check_mask(mask: Tensor, name: str) -> None:
    if mask.dtype is not ops.dtypes["bool"]:
        raise RuntimeError(f"{name}: expected a bool tensor for mask, but got {mask.dtype}")


def masked_select(tensor: Tensor, mask: Tensor) -> Tensor:
    _check_mask(mask, "masked_select")
    tensor, mask = broadcast([ops.atleast_1d(tensor), mask])
    return ops.index(tensor, (mask,))


def masked_scatter(tensor: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    _check_mask(mask, "masked_scatter")
    tensor, mask = broadcast([tensor, mask])
    return masked_scatter_(index_gradients.writable_copy(tensor, mask, source), mask, source)


def masked_scatter_(tensor: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    _check_mask(mask, "masked_scatter")
    _check_dtypes(tensor, source, "masked_scatter")
    if mask.shape != tensor.shape:
        if (shape := broadcast_shapes(tensor.shape, mask.shape)) != tensor.shape:
            raise RuntimeError(
                f"output with shape {list(tensor.shape)} doesn't match the broadcast shape "
                f"{list(shape)}"
            )
        mask = mask.expand(shape)
    return ops._masked_scatter_(tensor, mask, source)


def scatter_by_ranks(tensor: Tensor, mask: Tensor, source: Tensor) -> None:
    ranks = mask.reshape(-1).cumsum(0)
    message = "Number of elements of source < number of ones in mask"
    require(ranks[-1:] <= source.numel(), RuntimeError, message)
    # The extra first element is for the places before the first true one.
    supply = ops.cat([source.new_zeros(1), source.reshape(-1)])
    tensor.copy_(ops.where(mask, supply.index_select(0, ranks).view(mask.shape), tensor))


def gather_by_ranks(tensor: Tensor, mask: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The chosen elements, and then zeros."""
    flags, count = mask.reshape(-1), math.prod(shape)
    # The extra first element takes what is not chosen.
    room = tensor.new_zeros(count + 1).scatter(0, flags.cumsum(0) * flags, tensor.reshape(-1))
    return room[1:].view(shape)


def gather_densely(tensor: Tensor, dim: int, index: Tensor, sparse_grad: bool) -> Tensor:
    if sparse_grad:
        raise NotImplementedError("gather: sparse gradients are not supported")
    return tensor.gather(dim, index)


def _at_flat(tensor: Tensor, index: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
    """The tensor or a view of it, and the indices there for positions in row-major order."""
    if tensor.ndim == 1:
        return tensor, (index,)
    if tensor.is_contiguous():
        return tensor.view(-1), (index,)
    # This names a position that is out of range as it was given.
    ops.index(tensor.new_empty(()).expand(tensor.numel()), (index,))
    index, shape = index.long(), tensor.shape
    return tensor, tuple(index // math.prod(shape[i + 1 :]) % n for i, n in enumerate(shape))


def take(tensor: Tensor, index: Tensor) -> Tensor:
    _check_index(index, "take")
    is_few = index.numel() * _FEW_POSITIONS < tensor.numel()
    return ops.index(*_at_flat(tensor if is_few else tensor.reshape(-1), index))


def put_(tensor: Tensor, index: Tensor, source: Tensor, accumulate: bool) -> Tensor:
    _check_index(index, "put")
    if index.numel() != source.numel():
        raise IndexError(f"put(): got {index.numel()} indices for {source.numel()} elements")
    if not tensor.is_contiguous() and index.numel() * _FEW_POSITIONS >= tensor.numel():
        return tensor.copy_(put_(tensor.contiguous(), index, source, accumulate))
    ops.index_put_(*_at_flat(tensor, index.reshape(-1)), source.reshape(-1), accumulate)
    return tensor


def take_along_dim(tensor: Tensor, indices: Tensor, dim: int | None) -> Tensor:
    _check_index(indices, "take_along_dim")
    if dim is None:
        return tensor.reshape(-1).gather(0, indices.reshape(-1))
    if tensor.ndim != indices.ndim:
        raise RuntimeError(
            "take_along_dim(): input and indices should have the same number of dimensions, but "
            f"got {tensor.ndim} and {indices.ndim}"
        )
    length, dim = tensor.size(dim), dim % tensor.ndim
    shape = broadcast_shapes(*[(*t.shape[:dim], 1, *t.shape[dim + 1 :]) for t in (tensor, indices)])
    sizes = (*shape[:dim], -1, *shape[dim + 1 :])
    indices = ops.where(indices < 0, indices + length, indices)
    return tensor.expand(sizes).gather(dim, indices.expand(sizes))


def into_view(tensor: Tensor, src: Tensor, view: str, arguments: tuple[Any, ...]) -> Tensor:
    """A copy of `tensor`, with `src` where the named view looks."""
    copy = index_gradients.writable_copy(tensor, src)
    place = getattr(ops, view)(copy, *arguments)
    if place.shape != src.shape:
        raise RuntimeError(
            f"{view}_scatter: src must have shape {list(place.shape)}, but has {list(src.shape)}"
        )
    place.copy_(src)
    return copy
