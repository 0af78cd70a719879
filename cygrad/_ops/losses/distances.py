"""Distances between vectors, and the losses that are built on them."""

from collections.abc import Callable

from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import promote_types
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.losses import directions
from cygrad._ops.losses.losses import reduced
from cygrad._ops.precision import inexact


def normalize(input: Tensor, p: float | None, dim: directions.Dims, eps: float) -> Tensor:
    if p == 0:  # It counts elements, in any unit.
        return input / ops.norm(input, p, dim, True).clamp_min(eps)
    if p in (None, 2) and dim is not None and len(dim) == 1:
        return directions.along(input, dim[0], eps, "clamp")
    return directions.by_operators(input, 2 if p is None else p, dim, eps, "clamp")


def cosine_similarity(first: Tensor, second: Tensor, dim: int, eps: float) -> Tensor:
    dtype = promote_types(first.dtype, second.dtype)
    if not dtype.is_floating_point:
        raise RuntimeError(f"cosine_similarity expects a floating dtype, but got {dtype}")
    if eps < 0:
        raise RuntimeError(f"eps must be non-negative, got: {eps}")
    first, second = first.to(dtype), second.to(dtype)
    if first.shape != second.shape:
        # Only the dim that is summed has to be whole before the lengths are taken.
        ndim = max(first.ndim, second.ndim)
        first, second = (x.view((1,) * (ndim - x.ndim) + x.shape) for x in (first, second))
        shape = [-1] * ndim
        shape[dim] = second.size(dim) if first.size(dim) == 1 else first.size(dim)
        first, second = first.expand(shape), second.expand(shape)
    first = directions.along(first, dim, eps, "value")
    return (first * directions.along(second, dim, eps, "value")).sum(dim)


def pairwise_distance(first: Tensor, second: Tensor, p: float, eps: float, keepdim: bool) -> Tensor:
    return ops.norm(first - second + eps, p, -1, keepdim)


def cosine_embedding(
    first: Tensor, second: Tensor, target: Tensor, margin: float, reduction: str
) -> Tensor:
    if target.ndim > 1 or not first.ndim == second.ndim == target.ndim + 1:
        raise RuntimeError(
            "cosine_embedding_loss expects two vectors and a 0D target, or two matrices and a 1D "
            f"target, but got shapes {list(first.shape)}, {list(second.shape)} and "
            f"{list(target.shape)}"
        )
    first, second = (directions.along(inexact(x), -1, 1e-6, "soft") for x in (first, second))
    cosine = (first * second).sum(-1)
    apart = ops.where(target == -1, (cosine - margin).clamp_min(0), 0)
    return reduced(ops.where(target == 1, 1 - cosine, apart), reduction)


def _triplet(
    triple: tuple[Tensor, Tensor, Tensor],
    distance: Callable[[Tensor, Tensor], Tensor],
    margin: float,
    swap: bool,
    reduction: str,
) -> Tensor:
    anchor, positive, negative = triple
    if margin <= 0:
        raise ValueError(f"margin must be greater than 0, got {margin}")
    if not anchor.ndim == positive.ndim == negative.ndim:
        raise RuntimeError(
            "The anchor, positive and negative tensors must have the same number of dimensions, "
            f"but have {anchor.ndim}, {positive.ndim} and {negative.ndim}"
        )
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = ops.minimum(far, distance(positive, negative))
    return reduced((margin + near - far).clamp_min(0), reduction)


def triplet_margin(
    triple: tuple[Tensor, Tensor, Tensor],
    margin: float,
    p: float,
    eps: float,
    swap: bool,
    reduction: str,
) -> Tensor:
    def distance(first: Tensor, second: Tensor) -> Tensor:
        return pairwise_distance(first, second, p, eps, False)

    return _triplet(triple, distance, margin, swap, reduction)


def triplet_with_distance(
    triple: tuple[Tensor, Tensor, Tensor],
    distance: Callable[[Tensor, Tensor], Tensor] | None,
    margin: float,
    swap: bool,
    reduction: str,
) -> Tensor:
    if distance is None:
        return ops.triplet_margin_loss(*triple, margin, swap=swap, reduction=reduction)
    return _triplet(triple, distance, margin, swap, reduction)
