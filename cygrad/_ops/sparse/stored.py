"""From a sparse tensor to its values and back, with history.

The gradient of a sparse tensor is one with the same places. Entries at one place stand for their
sum, so operators merge them before they look at the values.
"""

from typing import Any, NamedTuple

from cygrad._core.dispatch.modes import is_recording
from cygrad._core.registry import ops
from cygrad._core.tensor import formats
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.sparse.headers import is_sparse, stored_in
from cygrad._ops.sparse.patterns import Pattern


class Parts(NamedTuple):
    values: Tensor
    pattern: Pattern
    layout: Any

    def holding(self, values: Tensor) -> Tensor:
        """A tensor with other values at the same places."""
        return ops._sparse(values, self.pattern, self.layout)


def layout_of(tensor: Tensor) -> Any:
    return stored_in(tensor).layout


def pattern_of(tensor: Tensor) -> Pattern:
    found: Pattern = stored_in(tensor).pattern
    return found


def parts(tensor: Tensor) -> Parts:
    """With no place twice. The values have history, and may lie in the tensor's memory."""
    entries = stored_in(tensor)
    source = entries.source and entries.source()
    if source is not None and not source.is_leaf and is_recording():
        raise RuntimeError(
            "the values of a sparse tensor have been modified by a recorded inplace operation, "
            "which its history lacks. Make the sparse tensor after the write."
        )
    pattern = entries.pattern if entries.pattern.distinct else entries.pattern.merged
    return Parts(ops._entries_at(tensor, pattern, entries.layout), pattern, entries.layout)


def ordered_parts(tensor: Tensor) -> Parts:
    """In row-major order, whatever the layout."""
    values, pattern, _ = parts(tensor)
    return Parts(pattern.merge(values), pattern.merged, formats.sparse_coo)


def in_layout(values: Tensor, pattern: Pattern, layout: Any) -> Tensor:
    """A sparse tensor from entries in any order, which may repeat."""
    if layout is formats.sparse_csc:
        flipped = pattern.transposed
        return ops._sparse(flipped.merge(values), flipped.merged.transposed, layout)
    return ops._sparse(pattern.merge(values), pattern.merged, layout)


def unshared(values: Tensor, tensor: Tensor) -> Tensor:
    """So that a write to a result does not reach the sparse tensor that it came from."""
    is_shared = values._storage_id() == stored_in(tensor).values._storage_id()
    return values.clone() if is_shared else values


def broadcasts_to(tensor: Tensor, other: Tensor) -> bool:
    pairs = zip(reversed(tensor.shape), reversed(other.shape), strict=False)
    return tensor.ndim <= other.ndim and all(own in (1, size) for own, size in pairs)


def picked(dense: Tensor, pattern: Pattern, ndim: int) -> Tensor:
    """The elements at the places, of a tensor that broadcasts to a sparse one of `ndim` dims."""
    dense = dense.view((1,) * (ndim - dense.ndim) + tuple(dense.shape))
    first = pattern.coordinates[0].new_zeros(1)
    places = zip(pattern.coordinates, pattern.sizes, dense.shape, strict=False)
    return ops.index(dense, [each if size == own else first for each, size, own in places])


def entries_at(tensor: Tensor, pattern: Pattern, layout: Any) -> Tensor:
    """The elements of a dense or sparse tensor at the places."""
    if is_sparse(tensor):
        return ops._entries_at(tensor, pattern, layout)
    return picked(tensor, pattern, tensor.ndim)


def gather(tensor: Tensor, pattern: Pattern) -> Tensor:
    entries = stored_in(tensor)
    own, values = entries.pattern, entries.values.detach()
    if own is pattern and own.distinct:
        return values
    if own.sizes != pattern.sizes:
        raise RuntimeError(
            f"the sparse dims of two tensors differ: {list(own.sizes)} and {list(pattern.sizes)}"
        )
    values, own = own.merge(values), own.merged
    if own is pattern.merged:
        return pattern.spread(values)
    if not own.count:
        return values.new_zeros(pattern.count, *values.shape[1:])
    positions, is_there = own.find(pattern.keys)
    found = values.index_select(0, positions)
    return found.masked_fill(~is_there.view(-1, *[1] * (values.ndim - 1)), 0)
