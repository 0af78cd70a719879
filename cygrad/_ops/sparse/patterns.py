"""The places at which a sparse tensor has entries, and what is worked out from them just once."""

import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from cygrad._core.dispatch.modes import swap_inference_mode
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor

_T = TypeVar("_T")
INDEX = ops.dtypes["int64"]


class kept(Generic[_T]):
    """A cached property, whose tensors a later call may save even if this one is for inference."""

    def __init__(self, compute: Callable[[Any], _T]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> _T:
        if instance is None:
            return self  # type: ignore[return-value]
        inference = swap_inference_mode(False)
        try:
            found: _T = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        finally:
            swap_inference_mode(inference)
        return found


class ByRows(NamedTuple):
    """A matrix's places as compressed rows. `order` has the entry of each, if that differs."""

    starts: Tensor
    columns: Tensor
    order: Tensor | None


def counting(count: int, beside: Tensor) -> Tensor:
    return ops.arange(count, dtype=INDEX, device=beside.device)


def spans_of(keys: Tensor, sorted_keys: Tensor) -> tuple[Tensor, Tensor]:
    """Where the run of each key starts and ends."""
    return ops.searchsorted(sorted_keys, keys), ops.searchsorted(sorted_keys, keys, right=True)


def members(firsts: Tensor, lasts: Tensor) -> tuple[Tensor, Tensor]:
    """For every position in every span: which span it is, and the position."""
    lengths = lasts - firsts
    spans = ops.repeat_interleave(lengths)
    return spans, counting(len(spans), spans) + (lasts - lengths.cumsum(0))[spans]


class Pattern:
    """`indices` has a column for each entry. It is copied, is within `sizes`, and never changes.

    `ordered` promises row-major order with no place twice. `distinct` promises only the second, and
    `grouped` that the first index never falls.
    """

    def __init__(
        self,
        indices: Tensor,
        sizes: Sequence[int],
        *,
        ordered: bool = False,
        distinct: bool = False,
        grouped: bool = False,
    ) -> None:
        if indices._is_batched():
            raise RuntimeError("vmap: only the values of a sparse tensor can be batched")
        inference = swap_inference_mode(False)
        try:
            self.indices = ops.empty(indices.shape, dtype=INDEX, device=indices.device)
            self.indices.copy_(indices)
        finally:
            swap_inference_mode(inference)
        self.sizes, self.count = tuple(sizes), indices.shape[1]
        self.ordered = ordered or self.count < 2
        self.distinct, self.grouped = distinct or self.ordered, grouped or self.ordered
        self._transposed: Callable[[], Pattern | None] = lambda: None
        # The latest product with another pattern; see `sparse_terms`.
        self.latest_product: Any = None

    @kept
    def coordinates(self) -> tuple[Tensor, ...]:
        return tuple(self.indices[dim] for dim in range(len(self.sizes)))

    @kept
    def keys(self) -> Tensor:
        """Each place as one number, which rises in row-major order."""
        if math.prod(self.sizes) >> 63:
            raise RuntimeError(f"the size calculation overflowed for shape {list(self.sizes)}")
        keys = self.coordinates[0]
        for size, each in zip(self.sizes[1:], self.coordinates[1:], strict=True):
            keys = ops.add(each, keys, alpha=size)
        return keys

    @kept
    def _merging(self) -> tuple["Pattern", Tensor | None, Tensor | None]:
        """The ordered pattern, where each entry goes in it, and if no two meet, the reverse."""
        if (self.keys[1:] > self.keys[:-1]).all():
            return Pattern(self.indices, self.sizes, ordered=True), None, None
        keys, order = self.keys.sort(stable=True)
        is_first = ops.cat([keys.new_ones(1, dtype=bool), keys[1:] != keys[:-1]])
        targets = ops.empty_like(order).scatter_(0, order, is_first.cumsum(0) - 1)
        merged = Pattern(self.indices.index_select(1, order[is_first]), self.sizes, ordered=True)
        return merged, targets, order if merged.count == self.count else None

    @property
    def merged(self) -> "Pattern":
        """The same places in order, each once."""
        return self if self.ordered else self._merging[0]

    @property
    def targets(self) -> Tensor:
        """Where each entry is in `merged`."""
        found = None if self.ordered else self._merging[1]
        return counting(self.count, self.indices) if found is None else found

    def merge(self, values: Tensor) -> Tensor:
        """The values for `merged`. They may be the same tensor."""
        merged, targets, order = (self, None, None) if self.ordered else self._merging
        if targets is None:
            return values
        if order is not None:
            return values.index_select(0, order)
        return ops._summed_at(values, (merged.count, *values.shape[1:]), (targets,))

    def spread(self, values: Tensor) -> Tensor:
        """For each entry, the value of its place in `merged`."""
        if self.ordered or self._merging[1] is None:
            return values
        return values.index_select(0, self.targets)

    def find(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """In an ordered pattern with entries: a position for each key, and whether it is there."""
        positions = ops.searchsorted(self.keys, keys).clamp_max(self.count - 1)
        return positions, self.keys[positions] == keys

    def subset(self, positions: Tensor) -> "Pattern":
        """The entries at rising positions."""
        indices = self.indices.index_select(1, positions)
        return self.moved(indices, self.sizes)

    def moved(self, indices: Tensor, sizes: Sequence[int]) -> "Pattern":
        """Other places, of which the same promises hold."""
        promises = {name: getattr(self, name) for name in ("ordered", "distinct", "grouped")}
        return Pattern(indices, sizes, **promises)

    def only(self, dims: Sequence[int]) -> "Pattern":
        """The same entries, with some of their indices in any order."""
        if tuple(dims) == (1, 0) and len(self.sizes) == 2:
            return self.transposed
        indices = ops.stack([self.coordinates[dim] for dim in dims])
        distinct = self.distinct and len(dims) == len(self.sizes)
        return Pattern(indices, [self.sizes[dim] for dim in dims], distinct=distinct)

    @property
    def transposed(self) -> "Pattern":
        """The same entries of a matrix, with rows and columns swapped."""
        if (found := self._transposed()) is None:
            found = Pattern(self.indices.flip(0), self.sizes[::-1], distinct=self.distinct)
            self._transposed = lambda: found
            found._transposed = weakref.ref(self)  # A cycle would keep both for long.
        return found

    @kept
    def by_rows(self) -> ByRows:
        rows, columns = self.coordinates
        starts, order = ops._group_by_key(rows, self.sizes[0])
        if self.grouped:
            return ByRows(starts, columns, None)
        return ByRows(starts, columns.index_select(0, order), order)
