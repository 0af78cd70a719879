"""Vectors divided by their norms, in a unit in which the norms fit.

`eps` keeps the divisor from zero, by one of three floors. "clamp" is the larger of the two. "value"
is the same, but does not stop the norm's gradient. "soft" is their hypotenuse.
"""

from cygrad._core.registry import ops
from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.precision import unit_near

Dims = tuple[int, ...] | None


def _measured(
    tensor: Tensor, p: float, dim: Dims, eps: float, floor: str
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The tensor, its norm and the divisor, in a unit; and that unit."""
    unit = unit_near(ops.norm(tensor.detach(), p, dim, True).nan_to_num().clamp_min(eps))
    tensor, least = tensor / unit, ops.full_like(unit, eps) / unit
    norm = ops.norm(tensor, p, dim, True)
    if floor == "soft":
        return tensor, norm, ops.hypot(norm, least), unit
    raised = least if floor == "clamp" else (norm - norm.detach()) + least
    return tensor, norm, ops.where(norm < least, raised, norm), unit


def by_operators(tensor: Tensor, p: float, dim: Dims, eps: float, floor: str) -> Tensor:
    tensor, _, divisor, _ = _measured(tensor, p, dim, eps, floor)
    return tensor / divisor


def backward(grad: Tensor, tensor: Tensor, dim: int, eps: float, floor: str) -> Tensor:
    tensor, norm, divisor, unit = _measured(tensor, 2, (dim,), eps, floor)
    along = (grad * ops._ratio_or_zero(tensor, divisor if floor == "soft" else norm)).sum(dim, True)
    if floor == "clamp":
        along = ops.where(norm < divisor, 0, along)
    return (grad - tensor / divisor * along) / divisor / unit


def along(tensor: Tensor, dim: int, eps: float, floor: str) -> Tensor:
    """By the Euclidean norm."""
    if tensor.ndim and tensor.is_floating_point():
        return ops._directions(tensor, normalize_dim(dim, tensor.ndim), eps, floor)
    return by_operators(tensor, 2, (dim,), eps, floor)
