"""Limit gradients in place. `foreach` picks an implementation in PyTorch; here there is one."""

from collections.abc import Iterable

import cygrad
from cygrad import Tensor, no_grad
from cygrad._core.dispatch.host import require
from cygrad._core.registry import ops
from cygrad._ops.many_tensors import lengths_of, scale_all
from cygrad._ops.precision import is_half

__all__ = ["clip_grad_norm_", "clip_grad_value_", "clip_grads_with_norm_", "get_total_norm"]

_Tensors = Tensor | Iterable[Tensor]


def _gradients(parameters: _Tensors) -> list[Tensor]:
    parameters = [parameters] if isinstance(parameters, Tensor) else parameters
    return [grad for each in parameters if (grad := each.grad) is not None]


def _norms(parts: list[Tensor], order: float) -> Tensor:
    if order == 2 and (lengths := lengths_of(parts)) is not None:
        return lengths
    norms = [
        each.norm(order, dtype=cygrad.float32) if each.dtype is cygrad.float16 else each.norm(order)
        for each in parts
    ]
    device = norms[0].device
    return cygrad.stack([n if n.device is device else n.to(device) for n in norms])


def get_total_norm(
    tensors: _Tensors,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """The norm of all elements of the tensors, as if they were one vector.

    That of float16 tensors is a float32, since it may well exceed their range.
    """
    order, parts = float(norm_type), [tensors] if isinstance(tensors, Tensor) else list(tensors)
    if not parts:
        return cygrad.tensor(0.0)
    with no_grad():
        joined = _norms(parts, order)
        total = joined.norm(order) if order else joined.sum()  # Order 0 counts elements.
    if error_if_nonfinite:
        message = f"The total norm of order {order} is non-finite, so it cannot be clipped"
        require(total.isfinite(), RuntimeError, message, waits=True)
    return total


def _scale_down(grads: list[Tensor], max_norm: float, total_norm: Tensor) -> None:
    with no_grad():
        if is_half(total_norm):
            total_norm = total_norm.float()
        scale = (float(max_norm) / (total_norm + 1e-6)).clamp_max(1.0)
        if scale_all(grads, scale):
            return
        for grad in grads:
            ops._scale_(grad, scale if scale.device is grad.device else scale.to(grad.device))


def clip_grads_with_norm_(
    parameters: _Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Scale gradients whose norm is `total_norm`, so that it is at most `max_norm`."""
    _scale_down(_gradients(parameters), max_norm, total_norm)


def clip_grad_norm_(
    parameters: _Tensors,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`. Returns the old norm."""
    grads = _gradients(parameters)
    total = get_total_norm(grads, norm_type, error_if_nonfinite)
    _scale_down(grads, max_norm, total)
    return total


def clip_grad_value_(parameters: _Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Clamp each element of the gradients to within `clip_value` of 0."""
    with no_grad():
        for grad in _gradients(parameters):
            grad.clamp_(-float(clip_value), float(clip_value))
