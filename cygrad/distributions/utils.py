"""Helpers for writing distributions."""

import bisect
import functools
from collections.abc import Callable
from numbers import Number
from typing import Any, TypeAlias

import cygrad
from cygrad import Tensor
from cygrad._core.dispatch.modes import swap_grad_mode
from cygrad._ops.copies.shapes import broadcast

__all__ = [
    "broadcast_all", "clamp_probs", "lazy_property", "logits_to_probs", "probs_to_logits",
    "tril_matrix_to_vec", "vec_to_tril_matrix",
]  # fmt: skip
__dir__ = __all__.copy

_Parameter: TypeAlias = Tensor | float
_Shape: TypeAlias = tuple[int, ...] | list[int]
euler_constant = 0.5772156649015329


def broadcast_all(*values: Any) -> tuple[Tensor, ...]:
    """Tensors of one shape. Numbers take the dtype and device of the first tensor."""
    given = [each for each in values if isinstance(each, Tensor)]
    if len(given) == len(values):
        return broadcast(values)
    for each in values:
        if not isinstance(each, (Tensor, float, int, Number)):  # The last test is slow.
            kinds = [type(value).__name__ for value in values]
            raise ValueError(f"parameters must be tensors or numbers, but got {kinds}")
    model = given[0] if given else None
    dtype = cygrad.get_default_dtype() if model is None else model.dtype
    if not dtype.is_floating_point and any(isinstance(each, float) for each in values):
        dtype = cygrad.promote_types(dtype, cygrad.get_default_dtype())  # Or 0.5 would become 0.
    device = None if model is None else model.device
    tensors = [
        each if isinstance(each, Tensor) else cygrad.tensor(each, dtype=dtype, device=device)
        for each in values
    ]
    return broadcast(tensors)


def _standard_normal(shape: _Shape, dtype: cygrad.dtype, device: cygrad.device) -> Tensor:
    return cygrad.randn(shape, dtype=dtype, device=device)


def _open_uniform(shape: _Shape, like: Tensor) -> Tensor:
    """Draws from (0, 1), whose ends an inverse distribution function takes to infinity."""
    drawn = cygrad.rand(shape, dtype=like.dtype, device=like.device)
    return drawn.clamp_min_(cygrad.finfo(like.dtype).eps / 4)


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    return value.sum(tuple(range(-dim, 0))) if dim else value


def _softplus(x: Tensor) -> Tensor:
    """log(1 + exp(x)), with no threshold beyond which it is rounded to x."""
    return cygrad.logaddexp(x, x.new_zeros(()))


def _times_log(weight: Tensor, logarithm: Tensor) -> Tensor:
    """Their product, where a weight of 0 cancels an infinite logarithm."""
    return weight * logarithm.masked_fill((weight == 0) & logarithm.isinf(), 0)


def clamp_probs(probs: Tensor) -> Tensor:
    """Probabilities kept a rounding error away from 0 and 1."""
    eps = cygrad.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """Probabilities from log-odds, or from log-weights in the last dim."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """The log-odds or the logarithms. They are finite: 0 and 1 move by a rounding error."""
    limits = cygrad.finfo(probs.dtype)
    inside = probs.clamp_min(limits.tiny).masked_fill(probs <= 0, limits.eps)
    inside = inside.masked_fill(probs >= 1, 1 - limits.eps)
    return inside.log() - (-inside).log1p() if is_binary else inside.log()


class lazy_property:
    """An attribute that is computed on first use, with history even under `no_grad`, and kept."""

    def __init__(self, wrapped: Callable[[Any], Any]) -> None:
        self.wrapped = wrapped
        functools.update_wrapper(self, wrapped)  # type: ignore[arg-type]

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        recording = swap_grad_mode(True)
        try:
            return vars(instance).setdefault(self.wrapped.__name__, self.wrapped(instance))
        finally:
            swap_grad_mode(recording)


def tril_matrix_to_vec(mat: Tensor, diag: int = 0) -> Tensor:
    """The lower triangles up to a diagonal, row after row."""
    rows, columns = cygrad.tril_indices(mat.size(-2), mat.size(-1), diag, device=mat.device)
    return mat[..., rows, columns]


def vec_to_tril_matrix(vec: Tensor, diag: int = 0) -> Tensor:
    """The inverse of `tril_matrix_to_vec`, with zeros elsewhere."""

    def kept(size: int) -> int:
        corner = size + diag if diag < 0 else size - diag - 1
        triangle = corner * (corner + 1) // 2
        return triangle if diag < 0 else size * size - triangle

    count, least = vec.shape[-1], max(-diag, diag + 1)
    size = least + bisect.bisect_left(range(least, least + count), count, key=kept)
    if kept(size) != count:
        raise ValueError(f"no square matrix has {count} elements up to its diagonal {diag}")
    rows, columns = cygrad.tril_indices(size, size, diag, device=vec.device)
    flat = vec.new_zeros((*vec.shape[:-1], size * size))
    return flat.index_copy(-1, rows * size + columns, vec).unflatten(-1, (size, size))
