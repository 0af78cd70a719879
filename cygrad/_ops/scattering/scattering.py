"""Reads and writes at positions, in terms of `index`, `index_put_`, `gather` and `scatter_`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.formats import contiguous_format
from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose
from cygrad._ops.copies.shapes import broadcast, broadcast_shapes
from cygrad._ops.indexing import index_gradients
from cygrad._ops.indexing.indexing import refuse_outside
from cygrad._ops.precision import is_half, widened
from cygrad._ops.rearranging.joining import at_least
from cygrad._ops.sorting.scans import by_doubling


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
    """For each index, the slice that `index_add` leaves there, rounded to float16 only once."""
    slots = ops.searchsorted(index.sort()[0], index)
    sums = source.new_zeros(source.shape, dtype=ops.dtypes["float32"])
    sums = sums.index_add(dim, slots, source.float()).index_select(dim, slots)
    return ops.add(tensor.index_select(dim, index), sums, alpha=alpha).half()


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


def index_reduce(
    tensor: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool
) -> Tensor:
    if reduce not in ("prod", "mean", "amax", "amin"):
        raise RuntimeError(
            f"index_reduce(): reduce must be prod, mean, amax or amin, not {reduce!r}"
        )
    before = len(_along(tensor, dim, index, "index_reduce")) - 1
    source = _slices_for(tensor, dim, index, source, "index_reduce")
    spread = index.reshape((index.numel(), *[1] * (source.ndim - 1 - before))).expand(source.shape)
    return scatter_reduce(tensor, dim, spread, source, reduce, include_self)


def _check_mask(mask: Tensor, name: str) -> None:
    if mask.dtype is not ops.dtypes["bool"]:
        raise RuntimeError(f"{name}: expected a bool tensor for mask, but got {mask.dtype}")


def masked_select(tensor: Tensor, mask: Tensor) -> Tensor:
    _check_mask(mask, "masked_select")
    tensor, mask = broadcast([ops.atleast_1d(tensor), mask])
    return ops.index(tensor, (mask,))


def masked_scatter(tensor: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    _check_mask(mask, "masked_scatter")
    _check_dtypes(tensor, source, "masked_scatter")
    tensor, mask = broadcast([tensor, mask])
    # The extra first element is for the places before the first true one.
    supply = ops.cat([source.new_zeros(1), source.reshape(-1)])
    try:
        spread = supply.index_select(0, mask.reshape(-1).cumsum(0))
    except IndexError:
        raise RuntimeError("Number of elements of source < number of ones in mask") from None
    return ops.where(mask, spread.view(mask.shape), tensor)


def gather_densely(tensor: Tensor, dim: int, index: Tensor, sparse_grad: bool) -> Tensor:
    if sparse_grad:
        raise NotImplementedError("gather: sparse gradients are not supported")
    return tensor.gather(dim, index)


def take(tensor: Tensor, index: Tensor) -> Tensor:
    _check_index(index, "take")
    return ops.index(tensor.reshape(-1), (index,))


def put(tensor: Tensor, index: Tensor, source: Tensor, accumulate: bool) -> Tensor:
    _check_index(index, "put")
    if index.numel() != source.numel():
        raise IndexError(f"put(): got {index.numel()} indices for {source.numel()} elements")
    flat = index_gradients.writable_copy(tensor.reshape(-1), index, source)
    return flat.index_put_((index.reshape(-1),), source.reshape(-1), accumulate).view(tensor.shape)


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


def _combined_at(
    base: Tensor, dim: int, index: Tensor, src: Tensor, combine: Callable[[Tensor, Tensor], Tensor]
) -> Tensor:
    """Sorting brings the values for one place together, and the last of a scan is written."""
    index, order = index.sort(dim)
    running = by_doubling(src.gather(dim, order), dim, combine, index)
    return base.scatter(dim, index, combine(base.gather(dim, index), running))


def extreme_by_sorting(
    tensor: Tensor, dim: int, index: Tensor, src: Tensor, largest: bool, include_self: bool
) -> Tensor:
    base = tensor if include_self else tensor.scatter(dim, index, src)
    return _combined_at(base, dim, index, src, ops.maximum if largest else ops.minimum)


def extreme(
    tensor: Tensor, dim: int, index: Tensor, src: Tensor, largest: bool, include_self: bool
) -> Tensor:
    if not tensor.is_cpu:  # CuPy's `maximum.at` lacks most dtypes.
        return extreme_by_sorting(tensor, dim, index, src, largest, include_self)
    base = tensor if include_self else tensor.scatter(dim, index, src)
    result = base.clone(memory_format=contiguous_format)
    places = ops.arange(tensor.numel(), device="cpu").view(tensor.shape).gather(dim, index)
    with np.errstate(all="ignore"):
        (np.maximum if largest else np.minimum).at(
            expose(result.view(-1), True), expose(places.view(-1)), expose(src.reshape(-1))
        )
    return result


def extreme_backward(
    grad: Tensor,
    tensor: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    result: Tensor,
    include_self: bool,
    of_src: bool,
) -> Tensor:
    """Ties share the gradient evenly."""
    kept = ops._same(tensor, result)
    if not include_self:
        kept = kept.scatter(dim, index, False)
    won = ops._same(src, result.gather(dim, index))
    share = widened(grad) / kept.int().scatter_add(dim, index, won.int())
    return ops.where(won, share.gather(dim, index), 0) if of_src else ops.where(kept, share, 0)


def scatter_reduce(
    tensor: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> Tensor:
    if reduce not in ("sum", "prod", "mean", "amax", "amin"):
        raise RuntimeError(f"reduce must be sum, prod, mean, amax or amin, but got {reduce!r}")
    _check_dtypes(tensor, src, "scatter_reduce")
    if index.numel() == 0:
        return tensor.scatter_add(dim, index, src)
    base, index, src = map(ops.atleast_1d, (tensor, index, src))
    if src.shape != index.shape:
        if src.ndim != index.ndim or any(map(int.__lt__, src.shape, index.shape)):
            raise RuntimeError(
                f"scatter_reduce(): expected index {list(index.shape)} to have the dimensions of "
                f"src {list(src.shape)}, and to be no larger"
            )
        src = src[tuple(map(slice, index.shape))]
    if reduce in ("amax", "amin"):
        result = ops._scatter_extreme(base, dim, index, src, reduce == "amax", include_self)
    else:
        result = _sum_or_product(widened(base), dim, index, widened(src), reduce, include_self)
    return (result if tensor.ndim else result.squeeze(0)).to(tensor.dtype)


def _sum_or_product(
    base: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> Tensor:
    if not include_self:
        base = base.scatter(dim, index, reduce == "prod")
    if reduce == "prod":
        return _combined_at(base, dim, index, src, ops.mul)
    total = base.scatter_add(dim, index, src)
    if reduce == "sum":
        return total
    counts = index.new_full(base.shape, int(include_self))
    counts = counts.scatter_add(dim, index, index.new_ones(()).expand(index.shape)).clamp_min(1)
    return total / counts if total.is_floating_point() or total.is_complex() else total // counts


def scatter_with(
    tensor: Tensor, dim: int, index: Tensor, src: Tensor | complex, reduce: str
) -> Tensor:
    if reduce not in ("add", "multiply"):
        raise RuntimeError(f"reduce argument must be either add or multiply, not {reduce!r}")
    if not isinstance(src, Tensor):
        src = tensor.new_full((), src).expand(index.shape)
    return scatter_reduce(tensor, dim, index, src, "sum" if reduce == "add" else "prod", True)
