"""Gradients of views that are known only by their geometry, and may overlap."""

from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.geometry import Geometry, span
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.precision import widened


def _in_real_elements(geometry: Geometry) -> Geometry:
    if not geometry.dtype.is_complex:
        return geometry
    strides = (*(2 * stride for stride in geometry.strides), 1)
    return Geometry((*geometry.shape, 2), strides, geometry.offset, geometry.dtype.to_real())


def _repeats(geometry: Geometry) -> bool:
    reach = 0
    for stride, length in sorted(zip(map(abs, geometry.strides), geometry.shape, strict=True)):
        if length > 1 and stride <= reach:
            return True
        reach += stride * (length - 1)
    return False


def _positions(geometry: Geometry, device: Any) -> Tensor:
    positions = ops.full((), geometry.offset // geometry.dtype.itemsize, device=device)
    for length, stride in zip(geometry.shape, geometry.strides, strict=True):
        positions = positions.unsqueeze(-1) + ops.arange(length, device=device) * stride
    return positions


def relayout(values: Tensor, source: Geometry, target: Geometry) -> Tensor:
    """Add `values` into zeroed memory at `source`, and read that memory at `target`."""
    if 0 in source.shape or 0 in target.shape:
        return values.new_zeros(target.shape, dtype=target.dtype)
    start = min(span(source)[0], span(target)[0])
    start -= start % max(source.dtype.itemsize, target.dtype.itemsize)
    stop = max(span(source)[1], span(target)[1])
    source, target = (each._replace(offset=each.offset - start) for each in (source, target))
    real = source.dtype.to_real()
    memory = values.new_zeros(-((start - stop) // 16) * 16 // real.itemsize, dtype=real)
    if _repeats(source):
        values = ops.view_as_real(values) if source.dtype.is_complex else values
        positions = _positions(_in_real_elements(source), values.device)
        memory.index_put_((positions,), values, accumulate=True)
    else:
        ops._strided_view(memory, source).copy_(values)
    result = ops._strided_view(memory, target)
    return result.clone() if _repeats(target) else result


def view_backward(grad: Tensor, view: Geometry, base: Geometry) -> Tensor:
    gradient = ops._relayout(grad, view, base)
    if _repeats(base):
        # Elements of the input that are one in memory share its gradient.
        ones = ops.ones(base.shape, dtype=base.dtype, device=grad.device)
        gradient = gradient / ops._relayout(ones, base, base)
    return gradient


def unfold_backward(grad: Tensor, shape: tuple[int, ...], dim: int, size: int, step: int) -> Tensor:
    if not shape:
        return grad.sum()
    dim %= len(shape)
    grad = grad if step >= size else widened(grad)
    whole = grad.new_zeros(shape)
    count = grad.shape[dim]
    if step >= size:
        whole.unfold(dim, size, step).copy_(grad)
    elif size <= count:
        for offset in range(size):
            part = ops.slice(whole, dim, offset, offset + (count - 1) * step + 1, step)
            part.add_(grad.select(-1, offset))
    else:
        for window in range(count):
            whole.narrow(dim, window * step, size).add_(grad.select(dim, window).movedim(-1, dim))
    return whole
