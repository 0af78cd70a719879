"""The forms of operators that rearrange or select. All but one give copies, not views."""

from collections.abc import Sequence
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.formats import sparse_coo, sparse_csc, sparse_csr
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.sparse import stored
from cygrad._ops.sparse.headers import is_sparse
from cygrad._ops.sparse.patterns import Pattern, counting, members, spans_of


def dim_of(tensor: Tensor, dim: int, extra: int = 0) -> int:
    count = tensor.ndim + extra
    if not -count <= dim < count:
        raise IndexError(
            f"Dimension out of range (expected to be in range of [{-count}, {count - 1}], but got "
            f"{dim})"
        )
    return dim % count


def permute(tensor: Tensor, given: Sequence[int]) -> Tensor:
    """The transpose of compressed rows is compressed columns over the same values."""
    dims = [dim_of(tensor, dim) for dim in given]
    if sorted(dims) != list(range(tensor.ndim)):
        raise RuntimeError(f"permute: {list(given)} is not an order of {tensor.ndim} dims")
    values, pattern, layout = stored.parts(tensor)
    count = len(pattern.sizes)
    if max(dims[:count]) >= count:
        raise NotImplementedError("a sparse dim cannot trade places with a dense one")
    values = values.permute(0, *[dim - count + 1 for dim in dims[count:]])
    if layout is sparse_coo:
        values = values.clone()
    if dims[:count] != list(range(count)):
        pattern = pattern.only(dims[:count])
        layout = {sparse_csr: sparse_csc, sparse_csc: sparse_csr}.get(layout, layout)
    return ops._sparse(values, pattern, layout)


def transpose(tensor: Tensor, first: int, second: int) -> Tensor:
    dims, first, second = list(range(tensor.ndim)), dim_of(tensor, first), dim_of(tensor, second)
    dims[first], dims[second] = second, first
    return permute(tensor, dims)


def t(tensor: Tensor) -> Tensor:
    if tensor.ndim > 2:
        raise RuntimeError(f"t() expects a tensor with <= 2 dimensions, but self is {tensor.ndim}D")
    return transpose(tensor, 0, -1)


def _with_row(pattern: Pattern, indices: Tensor, dim: int, row: Tensor, size: int) -> Pattern:
    """`indices`, which are some of the pattern's, with other coordinates in one dim."""
    sizes = (*pattern.sizes[:dim], size, *pattern.sizes[dim + 1 :])
    return Pattern(ops.cat([indices[:dim], row.unsqueeze(0), indices[dim + 1 :]]), sizes)


def index_select(tensor: Tensor, dim: int, index: Tensor) -> Tensor:
    if is_sparse(index) or index.ndim > 1 or index.dtype._name not in ("int32", "int64"):
        raise IndexError("index_select takes a dense vector of int64 or int32")
    (values, pattern, layout), dim = stored.parts(tensor), dim_of(tensor, dim)
    count, size, index = len(pattern.sizes), tensor.shape[dim], index.reshape(-1).long()
    if not ((index >= -size) & (index < size)).all():
        raise IndexError(f"index out of range for dim {dim} with size {size}")
    index = ops.where(index < 0, index + size, index).to(tensor.device)
    if dim >= count:
        return ops._sparse(values.index_select(dim - count + 1, index), pattern, layout)
    wanted, order = index.sort(stable=True)
    entries, found = members(*spans_of(pattern.coordinates[dim], wanted))
    places = _with_row(pattern, pattern.indices[:, entries], dim, order[found], len(index))
    return stored.in_layout(values[entries], places, layout)


def index(tensor: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    *skipped, last = indices
    if any(each is not None for each in skipped) or last is None or last.ndim != 1:
        raise NotImplementedError("a sparse tensor is indexed by at most one tensor, a vector")
    if last.dtype is ops.dtypes["bool"]:
        if len(last) != tensor.shape[len(skipped)]:
            raise IndexError(f"a mask of length {len(last)} does not fit dim {len(skipped)}")
        last = last.nonzero().view(-1)
    return index_select(tensor, len(skipped), last)


def sliced(tensor: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    (values, pattern, layout), dim = stored.parts(tensor), dim_of(tensor, dim)
    count, chosen = len(pattern.sizes), range(tensor.shape[dim])[start:end:step]
    if dim >= count:
        values = ops.slice(values, dim - count + 1, start, end, step)
        return ops._sparse(values.clone(), pattern, layout)
    offsets = pattern.coordinates[dim] - chosen.start
    row = offsets // step
    entries = ((offsets % step == 0) & (row >= 0) & (row < len(chosen))).nonzero().view(-1)
    places = _with_row(pattern, pattern.indices[:, entries], dim, row[entries], len(chosen))
    return stored.in_layout(values[entries], places, layout)


def narrow(tensor: Tensor, dim: int, start: int, length: int) -> Tensor:
    size = tensor.shape[dim_of(tensor, dim)]
    first = start + size if start < 0 else start
    if not 0 <= first <= first + length <= size:
        raise RuntimeError(f"start ({start}) + length ({length}) exceeds dimension size ({size})")
    return sliced(tensor, dim, first, first + length, 1)


def select(tensor: Tensor, dim: int, position: int) -> Tensor:
    size = tensor.shape[dim_of(tensor, dim)]
    if not -size <= position < size:
        raise IndexError(f"index {position} is out of bounds for dimension {dim} with size {size}")
    return narrow(tensor, dim, position, 1).sum(dim, dtype=tensor.dtype)


def unsqueeze(tensor: Tensor, dim: int) -> Tensor:
    (values, pattern, _), dim = stored.parts(tensor), dim_of(tensor, dim, 1)
    count, indices = len(pattern.sizes), pattern.indices
    if dim > count:
        return ops._sparse(values.unsqueeze(dim - count + 1).clone(), pattern, sparse_coo)
    indices = ops.cat([indices[:dim], indices.new_zeros(1, pattern.count), indices[dim:]])
    sizes = (*pattern.sizes[:dim], 1, *pattern.sizes[dim:])
    return stored.in_layout(values.clone(), Pattern(indices, sizes), sparse_coo)


def cat(tensors: Sequence[Tensor], dim: int) -> Tensor:
    first, dim = tensors[0], dim_of(tensors[0], dim)
    if (
        any(each.sparse_dim() != first.sparse_dim() for each in tensors)
        or dim >= first.sparse_dim()
    ):
        raise NotImplementedError("cat joins tensors with the same sparse dims, along one of them")
    if len({(each.ndim, *each.shape[:dim], *each.shape[dim + 1 :]) for each in tensors}) > 1:
        raise RuntimeError(f"Sizes of tensors must match except in dimension {dim}")
    parts, rows, size = [stored.parts(each) for each in tensors], [], 0
    for part in parts:
        rows.append(part.pattern.coordinates[dim] + size)
        size += part.pattern.sizes[dim]
    indices = ops.cat([part.pattern.indices for part in parts], 1)
    places = _with_row(parts[0].pattern, indices, dim, ops.cat(rows), size)
    return stored.in_layout(ops.cat([part.values for part in parts]), places, first.layout)


def stack(tensors: Sequence[Tensor], dim: int) -> Tensor:
    return cat([each.unsqueeze(dim) for each in tensors], dim)


def unbatch(tensor: Tensor, level: Any, dim: int) -> Tensor:
    """The members of a batch, which have the same places, along a new sparse dim."""
    values, pattern, _ = stored.parts(tensor)
    member = counting(level.size, values).repeat_interleave(pattern.count)
    indices = ops.cat([member.unsqueeze(0), pattern.indices.repeat(1, level.size)])
    places = pattern.moved(indices, (level.size, *pattern.sizes))
    whole = ops._sparse(ops._unbatch(values, level, 0).flatten(0, 1), places, sparse_coo)
    dims = list(range(1, whole.ndim))
    dims.insert(dim_of(whole, dim), 0)
    return permute(whole, dims)
