"""`scatter_reduce`: combining the values that `scatter` would write to one place."""

from collections.abc import Callable
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.indexing.index_gradients import writable_copy
from cygrad._ops.precision import widened
from cygrad._ops.rearranging.joining import at_least
from cygrad._ops.sorting.scans import by_doubling
from cygrad._ops.tracking import is_tracked
from cygrad._ops.transforms.vmap_levels import batched_like

Gradients = tuple[Tensor | None, Tensor | None]
_Reduction = Callable[[Tensor, int, Tensor, Tensor, str, bool], Tensor]
_WORTH_NARROWING = 2048
_COMBINERS = {"prod": "mul", "amax": "maximum", "amin": "minimum"}
_FEW_WRITES = 16  # Below one write for so many elements, sorting beats a copy of them all.


def _checked(tensor: Tensor, index: Tensor, src: Tensor, reduce: str) -> tuple[Tensor, Tensor]:
    """The index and the values, in one shape."""
    if reduce not in ("sum", "mean", *_COMBINERS):
        raise RuntimeError(f"reduce must be sum, prod, mean, amax or amin, but got {reduce!r}")
    if tensor.dtype is not src.dtype:
        raise RuntimeError(
            f"scatter_reduce(): self and source must have the same dtype, but got {tensor.dtype} "
            f"and {src.dtype}"
        )
    if index.numel() == 0:
        return index, src
    index, src = at_least(index, 1), at_least(src, 1)
    if src.shape != index.shape:
        if src.ndim != index.ndim or any(map(int.__lt__, src.shape, index.shape)):
            raise RuntimeError(
                f"scatter_reduce(): expected index {list(index.shape)} to have the dimensions of "
                f"src {list(src.shape)}, and to be no larger"
            )
        src = src[tuple(map(slice, index.shape))]
    if index.dtype is ops.dtypes["int32"]:
        index = index.long()
    elif index.dtype is not ops.dtypes["int64"]:
        raise RuntimeError("scatter_reduce(): Expected dtype int32 or int64 for index")
    return index, src


def _reduced(
    tensor: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> Tensor:
    if reduce == "sum":
        total = writable_copy(tensor, index, src)
        return (total if include_self else total.scatter_(dim, index, 0)).scatter_add_(
            dim, index, src
        )
    if reduce == "mean":
        return ops._scatter_mean(tensor, dim, index, src, include_self)
    if reduce == "prod":
        return ops._scatter_product(tensor, dim, index, src, include_self)
    return ops._scatter_extreme(tensor, dim, index, src, reduce == "amax", include_self)


def scatter_reduce(
    tensor: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> Tensor:
    index, src = _checked(tensor, index, src, reduce)
    if index.numel() == 0:
        return tensor.scatter_add(dim, index, src)
    result = _reduced(at_least(tensor, 1), dim, index, src, reduce, include_self)
    return result if tensor.ndim else result.squeeze(0)


def scatter_reduce_(
    tensor: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> Tensor:
    index, values = _checked(tensor, index, src, reduce)
    if index.numel() == 0 or (reduce == "sum" and include_self):
        return tensor.scatter_add_(dim, index, values)
    target = at_least(tensor, 1)
    if is_tracked(tensor, values):
        values = values.clone() if src is tensor else values  # The gradient needs the old ones.
        _through_copy(_reduced, target, dim, index, values, reduce, include_self)
    else:
        ops._scatter_reduce_(target, dim, index, values, reduce, include_self)
    return tensor


def _through_copy(
    reduction: _Reduction, tensor: Tensor, dim: int, index: Tensor, src: Tensor, *how: Any
) -> None:
    """Reduces into a copy, and writes that back. A few writes copy only the places they reach."""
    if tensor.numel() <= _FEW_WRITES * index.numel():
        tensor.copy_(reduction(tensor.clone(), dim, index, src, *how))
        return
    ordered = index.sort(dim).values
    reached = tensor.gather(dim, ordered)
    slots = ops.searchsorted(ordered.movedim(dim, -1), index.movedim(dim, -1)).movedim(-1, dim)
    tensor.scatter_(dim, index, reduction(reached, dim, slots, src, *how).gather(dim, slots))


def scatter_with(
    tensor: Tensor, dim: int, index: Tensor, src: Tensor | complex, how: str, in_place: bool
) -> Tensor:
    if how not in ("add", "multiply"):
        raise RuntimeError(f"reduce argument must be either add or multiply, not {how!r}")
    if not isinstance(src, Tensor):
        src = tensor.new_full((), src).expand(index.shape)
    reduction = scatter_reduce_ if in_place else scatter_reduce
    return reduction(tensor, dim, index, src, "sum" if how == "add" else "prod", True)


def on_copy(
    tensor: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> Tensor:
    is_exact = tensor.is_floating_point() and tensor.element_size() > 2
    if reduce == "mean" and is_exact and _distinct(tensor, dim, index) is not index:
        total = ops._scatter_reduce_(tensor.clone(), dim, index, src, "sum", include_self)
        return total.div_(_counts(tensor, dim, index, include_self))
    return ops._scatter_reduce_(tensor.clone(), dim, index, src, reduce, include_self)


def by_operators(
    tensor: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> None:
    index, src = _checked(tensor, index, src, reduce)
    if reduce not in _COMBINERS:
        _through_copy(_sum_or_mean, tensor, dim, index, src, reduce, include_self)
        return
    # Sorting brings the values for one place together, and the last of a scan is written.
    combine = getattr(ops, _COMBINERS[reduce])
    index, order = index.sort(dim)
    running = by_doubling(widened(src.gather(dim, order)), dim, combine, index)
    if include_self:
        running = combine(tensor.gather(dim, index), running)
    tensor.scatter_(dim, index, running.to(tensor.dtype))


def _sum_or_mean(
    tensor: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> Tensor:
    total = _reduced(widened(tensor), dim, index, widened(src), "sum", include_self)
    if reduce == "mean":
        counts = _counts(tensor, dim, index, include_self)
        is_whole = not (total.is_floating_point() or total.is_complex())
        total = total // counts if is_whole else total / counts
    return total.to(tensor.dtype)


def _distinct(tensor: Tensor, dim: int, index: Tensor) -> Tensor:
    """A large index with only one line where it is expanded over a whole dim of the tensor."""
    if index.numel() > _WORTH_NARROWING and index.ndim == tensor.ndim:
        for other, (length, stride) in enumerate(zip(index.shape, index.stride(), strict=True)):
            if stride == 0 and other != dim % index.ndim and 1 < length == tensor.size(other):
                index = index.narrow(other, 0, 1)
    return index


def _counts(tensor: Tensor, dim: int, index: Tensor, include_self: bool) -> Tensor:
    """How many values each place averages, in a shape that broadcasts."""
    dtype = ops.dtypes["int32" if index.size(dim) < 2**31 - 1 else "int64"]
    lengths, index = index.shape, _distinct(tensor, dim, index)
    shape = [
        own if kept == before else 1
        for own, kept, before in zip(tensor.shape, index.shape, lengths, strict=True)
    ]
    counts = index.new_full(shape, int(include_self), dtype=dtype)
    ones = index.new_ones((), dtype=dtype).expand(index.shape)
    return counts.scatter_add_(dim, index, ones).clamp_min_(1)


def mean_backward(
    grad: Tensor, dim: int, index: Tensor, include_self: bool, of_self: bool, of_src: bool
) -> Gradients:
    share = (widened(grad) / _counts(grad, dim, index, include_self)).to(grad.dtype)
    own = share.scatter(dim, index, 0) if of_self and not include_self else share
    return own if of_self else None, share.gather(dim, index) if of_src else None


def extreme_backward(
    grad: Tensor,
    tensor: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    result: Tensor,
    include_self: bool,
    of_self: bool,
    of_src: bool,
) -> Gradients:
    """Ties share the gradient evenly."""
    kept = ops._same(tensor, result)
    if not include_self:
        kept = kept.scatter(dim, index, False)
    won = ops._same(src, result.gather(dim, index))
    ties = batched_like(kept, (won,)).int().scatter_add_(dim, index, won.int())
    share = (widened(grad) / ties).to(grad.dtype)
    del ties
    return (
        ops.where(kept, share, 0) if of_self else None,
        ops.where(won, share.gather(dim, index), 0) if of_src else None,
    )


def _products_before(values: Tensor, dim: int, keys: Tensor) -> Tensor:
    """For each value, the product of the earlier ones that have its key."""
    rest = values.size(dim) - 1
    follows = keys.narrow(dim, 0, rest) == keys.narrow(dim, 1, rest)
    earlier = ops.where(follows, values.narrow(dim, 0, rest), 1)
    shifted = ops.cat([ops.ones_like(values.narrow(dim, 0, 1)), earlier], dim)
    return by_doubling(shifted, dim, ops.mul, keys)


def product_backward(
    grad: Tensor,
    tensor: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    include_self: bool,
    of_src: bool,
) -> Gradients:
    """Nothing is divided, so zeros are exact in every order."""
    if include_self:
        own = grad * ops._scatter_product(ops.ones_like(tensor), dim, index, src, True).conj()
    else:
        own = grad.scatter(dim, index, 0)
    if not of_src:
        return own, None
    keys, order = index.sort(dim)
    values = src.gather(dim, order)
    after = _products_before(values.flip(dim), dim, keys.flip(dim)).flip(dim)
    others = _products_before(values, dim, keys) * after
    if include_self:
        others = others * tensor.gather(dim, keys)
    return own, ops.zeros_like(src).scatter(dim, order, grad.gather(dim, keys) * others.conj())
