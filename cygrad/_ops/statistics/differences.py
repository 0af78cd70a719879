"""Differences and integrals of sampled functions."""

from collections.abc import Sequence
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.copies.shapes import distinct_dims
from cygrad._ops.precision import inexact


def _neighbours(tensor: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    return ops.slice(tensor, dim, None, -1), ops.slice(tensor, dim, 1, None)


def diff(tensor: Tensor, n: int, dim: int, prepend: Tensor | None, append: Tensor | None) -> Tensor:
    if tensor.ndim == 0 or n < 0:
        raise RuntimeError(
            f"diff needs a tensor with a dimension and n >= 0, but got {tensor.ndim}-D and n={n}"
        )
    dim = normalize_dim(dim, tensor.ndim)
    if n == 0:
        return tensor.clone()
    if prepend is not None or append is not None:
        tensor = ops.cat([each for each in (prepend, tensor, append) if each is not None], dim)
    for _ in range(min(n, tensor.shape[dim] + 1)):
        earlier, later = _neighbours(tensor, dim)
        tensor = later != earlier if tensor.dtype is ops.dtypes["bool"] else later - earlier
    return tensor


def trapezoids(y: Tensor, x: Tensor | None, dx: complex | None, dim: int) -> Tensor:
    """The area between each sample and the next."""
    if x is not None and dx is not None:
        raise TypeError("trapezoid: give either x or dx, not both")
    if any(each is not None and each.dtype is ops.dtypes["bool"] for each in (y, x)):
        raise RuntimeError("trapezoid: bool tensors are not supported")
    length = y.size(dim)
    from_end = dim % y.ndim - y.ndim
    # Sums of small integers would wrap around.
    y = inexact(y if x is None else y.to(ops.promote_types(x.dtype, y.dtype)))
    earlier, later = _neighbours(y, dim)
    if x is None:
        return (earlier + later) * ((1 if dx is None else dx) / 2)
    if x.ndim == 1:
        if len(x) != length:
            raise RuntimeError("trapezoid: There must be one `x` value for each sample point")
        x = x.reshape((length, *[1] * (-1 - from_end)))
    x = x.reshape((*[1] * (y.ndim - x.ndim), *x.shape))
    return (earlier + later) * x.diff(dim=from_end) / 2


def _slopes(values: Tensor, spacing: Any, edge_order: int) -> Tensor:
    """Along the last dim: the slopes of the parabolas through each three neighbours."""
    length = values.shape[-1]
    if length <= edge_order:
        raise RuntimeError("gradient expected each dimension size to be at least edge_order+1")
    first_step: Tensor | float
    last_step: Tensor | float
    if isinstance(spacing, Tensor) and spacing.ndim:
        if spacing.shape != (length,):
            raise RuntimeError(
                f"gradient expected {length} coordinates, but got shape {list(spacing.shape)}"
            )
        steps = spacing.diff()
        left, right = _neighbours(steps, 0)
        chords = values.diff() / steps
        bend = chords.diff() / (left + right)
        inner = chords[..., :-1] + bend * left
        first_step, last_step = steps[:1], steps[-1:]
    else:
        inner = (values[..., 2:] - values[..., :-2]) / (2 * spacing)
        ends = values if length <= 6 else ops.cat([values[..., :3], values[..., -3:]], -1)
        chords = ends.diff() / spacing
        bend, first_step, last_step = chords.diff(), 0.5, 0.5
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        first, last = first - bend[..., :1] * first_step, last + bend[..., -1:] * last_step
    return ops.cat([first, inner, last], -1)


def gradient(
    tensor: Tensor, spacing: Any, dim: Sequence[int] | None, edge_order: int
) -> tuple[Tensor, ...]:
    if edge_order not in (1, 2):
        raise RuntimeError("gradient only supports edge_order=1 and edge_order=2.")
    if not tensor.dtype.is_signed:
        raise RuntimeError(f"gradient does not support {tensor.dtype}, which has no sign")
    dims = range(tensor.ndim) if dim is None else distinct_dims(dim, tensor.ndim)
    if not isinstance(spacing, (list, tuple)):
        spacing = [1 if spacing is None else spacing] * len(dims)
    if len(spacing) != len(dims):
        raise RuntimeError(
            f"gradient expected one spacing for each of {len(dims)} dims, but got {len(spacing)}"
        )
    return tuple(
        _slopes(tensor.movedim(axis, -1), step, edge_order).movedim(-1, axis)
        for axis, step in zip(dims, spacing, strict=True)
    )
