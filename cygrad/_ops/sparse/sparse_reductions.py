"""Sums, norms and softmax over the entries of a sparse tensor."""

from collections.abc import Sequence
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.formats import sparse_coo
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.precision import widened
from cygrad._ops.sparse import stored
from cygrad._ops.sparse.patterns import Pattern
from cygrad._ops.sparse.sparse_shapes import dim_of


def total(tensor: Tensor, *options: Any) -> Tensor:
    """Both overloads of `sum`. The result is dense if no sparse dim is left."""
    if len(options) == 1:
        return total(tensor, None, False, *options)
    given, keepdim, dtype = options
    dims = [dim_of(tensor, dim) for dim in given or range(tensor.ndim)]
    if len(set(dims)) < len(dims):
        raise RuntimeError(f"a dim appears multiple times in {list(given)}")
    values, pattern, layout = stored.parts(tensor)
    count = len(pattern.sizes)
    if dtype is None:
        is_inexact = values.is_floating_point() or values.is_complex()
        dtype = values.dtype if is_inexact else ops.dtypes["int64"]
    values = widened(stored.unshared(values.to(dtype), tensor))
    if inner := [dim - count + 1 for dim in dims if dim >= count]:
        values = values.sum(inner, keepdim)
    left = [dim for dim in range(count) if dim not in dims]
    if keepdim:
        rows = [each * (dim in left) for dim, each in enumerate(pattern.coordinates)]
        sizes = [size if dim in left else 1 for dim, size in enumerate(pattern.sizes)]
        return stored.in_layout(values, Pattern(ops.stack(rows), sizes), layout).to(dtype)
    if not left:
        return values.sum(0).to(dtype)
    layout = layout if len(left) == count else sparse_coo
    return stored.in_layout(values, pattern.only(left), layout).to(dtype)


def _all_dims(name: str, tensor: Tensor, dims: Sequence[int] | None, keepdim: bool) -> Tensor:
    """The values as a vector, with one zero for all that are not stored."""
    if keepdim or (dims and {dim_of(tensor, dim) for dim in dims} != set(range(tensor.ndim))):
        raise NotImplementedError(f"{name} of a sparse tensor takes all dims, and keeps none")
    values = stored.parts(tensor).values.reshape(-1)
    return ops.cat([values, values.new_zeros(int(len(values) < tensor.numel()))])


def norm(tensor: Tensor, p: Any, dims: Sequence[int] | None, keepdim: bool, dtype: Any) -> Tensor:
    if p == "nuc":
        raise NotImplementedError("the nuclear norm takes no sparse tensor")
    values = _all_dims("the norm", tensor, dims, keepdim)
    return ops.linalg_vector_norm(values, 2 if p in (None, "fro") else p, dtype=dtype)


def any_of(tensor: Tensor, dims: Sequence[int] | None, keepdim: bool) -> Tensor:
    return _all_dims("any", tensor, dims, keepdim).any()


def count_nonzero(tensor: Tensor, dims: Sequence[int] | None) -> Tensor:
    return _all_dims("count_nonzero", tensor, dims, False).count_nonzero()


def softmax(tensor: Tensor, dim: int, dtype: Any, log: bool) -> Tensor:
    own, dim = stored.parts(tensor), dim_of(tensor, dim)
    count, dtype = len(own.pattern.sizes), dtype or tensor.dtype
    if not dtype.is_floating_point:
        raise NotImplementedError(f"softmax is not implemented for {dtype}")
    values = widened(own.values.to(dtype))
    if dim >= count or count == 1:
        whole = ops.log_softmax if log else ops.softmax
        return own.holding(whole(values, max(dim - count + 1, 0)).to(dtype))
    lines = own.pattern.only([each for each in range(count) if each != dim])
    shape, targets = (lines.merged.count, *values.shape[1:]), lines.targets
    peaks = values.detach().new_zeros(shape)
    peaks = peaks.index_reduce(0, targets, values.detach(), "amax", include_self=False)
    shifted = values - lines.spread(peaks)
    powers = shifted.exp()
    sums = lines.spread(lines.merge(powers))
    return own.holding((shifted - sums.log() if log else powers / sums).to(dtype))
