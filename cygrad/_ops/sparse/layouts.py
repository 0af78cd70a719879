"""Conversions between layouts, and the parts of each."""

from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.formats import SPARSE_LAYOUTS, sparse_coo, sparse_csc, sparse_csr
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.tangents import dual_levels_in
from cygrad._ops.sparse import stored
from cygrad._ops.sparse.headers import guard_values, is_sparse, read_only, stored_in
from cygrad._ops.sparse.patterns import Pattern


def _pattern(tensor: Tensor, layout: Any, method: str) -> Pattern:
    if tensor.layout is not layout:
        raise RuntimeError(f"{method} expected the layout {layout}, but got {tensor.layout}")
    return stored.pattern_of(tensor)


def to_dense(tensor: Tensor, dtype: Any, masked_grad: bool | None) -> Tensor:
    if is_sparse(tensor):
        if masked_grad is False and tensor._is_differentiated():
            raise NotImplementedError("a sparse tensor has a gradient only where it has entries")
        found, pattern, _ = stored.parts(tensor)
        tensor = ops._summed_at(found, tensor.shape, pattern.coordinates)
    return tensor if dtype is None else tensor.to(dtype)


def to_sparse(tensor: Tensor, count: int | None, layout: Any, dense_count: int | None) -> Tensor:
    layout = sparse_coo if layout is None else layout
    if layout not in SPARSE_LAYOUTS:
        raise RuntimeError(f"to_sparse: {layout} is not a sparse layout")
    if count is None and dense_count is None:
        count = tensor.sparse_dim() or tensor.ndim
    elif count is None or dense_count is None:
        count = tensor.ndim - (dense_count or 0) if count is None else count
    else:
        raise TypeError("to_sparse takes sparse_dim or dense_dim, not both")
    if not 0 < count <= tensor.ndim or (layout is not sparse_coo and count != 2):
        raise RuntimeError(
            f"a tensor of shape {list(tensor.shape)} cannot have {count} sparse dims in {layout}"
        )
    if not is_sparse(tensor):
        is_stored = tensor != 0
        if count < tensor.ndim:
            is_stored = is_stored.flatten(count).any(-1)
        pattern = Pattern(is_stored.nonzero().T, is_stored.shape, ordered=True)
        return stored.in_layout(ops.index(tensor, pattern.coordinates), pattern, layout)
    if count != tensor.sparse_dim():
        raise RuntimeError(f"cannot go from {tensor.sparse_dim()} sparse dims to {count}")
    if tensor.layout is layout:
        return tensor
    found, pattern, _ = stored.parts(tensor)
    return stored.in_layout(stored.unshared(found, tensor), pattern, layout)


def to_coo(tensor: Tensor) -> Tensor:
    return to_sparse(tensor, None, sparse_coo, None)


def to_csr(tensor: Tensor, dense_count: int | None) -> Tensor:
    return to_sparse(tensor, None, sparse_csr, dense_count)


def to_csc(tensor: Tensor, dense_count: int | None) -> Tensor:
    return to_sparse(tensor, None, sparse_csc, dense_count)


def coalesce(tensor: Tensor) -> Tensor:
    if is_coalesced(tensor):
        return tensor
    ordered = stored.ordered_parts(tensor)
    return ordered.holding(stored.unshared(ordered.values, tensor))


def is_coalesced(tensor: Tensor) -> bool:
    return _pattern(tensor, sparse_coo, "coalescing").ordered


def sparse_mask(tensor: Tensor, mask: Tensor) -> Tensor:
    entries = stored_in(mask)
    if tensor.shape != mask.shape:
        raise RuntimeError(
            f"sparse_mask: shapes {list(tensor.shape)} and {list(mask.shape)} are not the same"
        )
    pattern = entries.pattern if entries.pattern.distinct else entries.pattern.merged
    if not is_sparse(tensor):
        return ops._sparse(stored.picked(tensor, pattern, mask.ndim), pattern, entries.layout)
    own = stored.parts(tensor)  # Going through them keeps the gradient to the tensor's own places.
    found = ops._entries_at(own.holding(own.values), pattern, entries.layout)
    return ops._sparse(stored.unshared(found, tensor), pattern, entries.layout)


def _require_coalesced(tensor: Tensor, part: str) -> None:
    if tensor.is_sparse and not is_coalesced(tensor):
        raise RuntimeError(
            f"Cannot get {part} on an uncoalesced tensor, please call .coalesce() first"
        )


def values(tensor: Tensor) -> Tensor:
    _require_coalesced(tensor, "values")
    found = stored.parts(tensor).values
    return found.clone() if found._is_batched() or dual_levels_in(found) else guard_values(found)


def indices(tensor: Tensor) -> Tensor:
    _require_coalesced(tensor, "indices")
    return raw_indices(tensor)


def raw_values(tensor: Tensor) -> Tensor:
    found: Tensor = stored_in(tensor).values
    return found.detach()


def raw_indices(tensor: Tensor) -> Tensor:
    return read_only(_pattern(tensor, sparse_coo, "indices").indices)


def row_starts(tensor: Tensor) -> Tensor:
    return read_only(_pattern(tensor, sparse_csr, "crow_indices").by_rows.starts)


def columns(tensor: Tensor) -> Tensor:
    return read_only(_pattern(tensor, sparse_csr, "col_indices").coordinates[1])


def column_starts(tensor: Tensor) -> Tensor:
    return read_only(_pattern(tensor, sparse_csc, "ccol_indices").transposed.by_rows.starts)


def rows(tensor: Tensor) -> Tensor:
    return read_only(_pattern(tensor, sparse_csc, "row_indices").coordinates[0])


def sparse_dim(tensor: Tensor) -> int:
    return len(stored.pattern_of(tensor).sizes) if is_sparse(tensor) else 0


def dense_dim(tensor: Tensor) -> int:
    return tensor.ndim - sparse_dim(tensor)


def count(tensor: Tensor) -> int:
    return stored.pattern_of(tensor).count
