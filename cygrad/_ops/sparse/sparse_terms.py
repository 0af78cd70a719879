"""The product `c = a @ b` of two sparse matrices: where it has entries, and their values."""

import weakref
from typing import NamedTuple

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose
from cygrad._ops.arrays import adopt, module_of
from cygrad._ops.precision import widened
from cygrad._ops.sparse.patterns import Pattern, kept, members, spans_of
from cygrad._ops.sparse.sparse_kernels import library_of


class _Walk(NamedTuple):
    """The last arguments of `_sparse_terms`."""

    spans: Tensor
    right_columns: Tensor
    product_columns: Tensor


def _walk(left: Pattern, right: Pattern, product: Pattern) -> _Walk:
    rows, inner = left.coordinates
    spans = *spans_of(inner, right.coordinates[0]), *spans_of(rows, product.coordinates[0])
    return _Walk(ops.stack(spans), right.coordinates[1], product.coordinates[1])


class Terms:
    """The ordered patterns of a, b and c."""

    def __init__(self, *patterns: Pattern) -> None:
        self.patterns = patterns

    @kept
    def walk(self) -> _Walk:
        return _walk(*self.patterns)

    @kept
    def transposed_walk(self) -> _Walk:
        left, right, product = (each.transposed.merged for each in self.patterns)
        return _walk(right, left, product)


def _places_of_product(left: Pattern, right: Pattern) -> Pattern:
    """The library sees only the rows and columns that are used, however large the shapes."""
    sizes = left.sizes[0], right.sizes[1]
    if not (left.count and right.count):
        return Pattern(left.indices[:, :0], sizes)
    rows, left_rows = left.coordinates[0].unique(return_inverse=True)
    columns, right_columns = right.coordinates[1].unique(return_inverse=True)
    used, inner = ops.cat([left.coordinates[1], right.coordinates[0]]).unique(return_inverse=True)
    xp = module_of(rows)
    first, second = (
        library_of(xp).csr_matrix((xp.ones(len(i), xp.float32), (expose(i), expose(j))), shape)
        for i, j, shape in (
            (left_rows, inner[: left.count], (len(rows), len(used))),
            (inner[left.count :], right_columns, (len(used), len(columns))),
        )
    )
    product = first @ second
    product.sort_indices()
    starts, places = adopt(product.indptr).long(), adopt(product.indices).long()
    indices = ops.stack([rows.repeat_interleave(starts.diff()), columns[places]])
    return Pattern(indices, sizes, ordered=True)


def terms_of(left: Pattern, right: Pattern) -> Terms:
    """A loop multiplies the same patterns again and again, so the left one keeps the latest."""
    latest = left.latest_product
    if latest is None or latest[0]() is not right:
        latest = left.latest_product = weakref.ref(right), _places_of_product(left, right)
    return Terms(left, right, latest[1])


def contract(first: Tensor, second: Tensor, terms: Terms, missing: int) -> Tensor:
    dtype, first, second = first.dtype, widened(first), widened(second)
    if missing == 2:
        return ops._sparse_terms(first, second, *terms.walk, False).to(dtype)
    if missing == 0:
        return ops._sparse_terms(second, first, *terms.walk, True).to(dtype)
    left, right, product = (each.transposed for each in terms.patterns)
    found = ops._sparse_terms(
        product.merge(second), left.merge(first), *terms.transposed_walk, True
    )
    return right.spread(found).to(dtype)


def backward(grad: Tensor, other: Tensor, terms: Terms, missing: int, position: int) -> Tensor:
    given = [each for each in range(3) if each != missing]
    pair = (grad, other.conj()) if missing < given[1 - position] else (other.conj(), grad)
    return ops._sparse_times_sparse(*pair, terms, given[position])


def one_by_one(
    known: Tensor,
    right: Tensor,
    spans: Tensor,
    right_columns: Tensor,
    product_columns: Tensor,
    to_left: bool,
) -> Tensor:
    """Lists every term, for a device or a batch that the kernel does not serve."""
    in_left, in_right = members(spans[0], spans[1])
    # Each row of the product is named by where it starts.
    firsts = product_columns.new_zeros(len(product_columns) + 1).scatter_(0, spans[2], spans[2])
    bound = int(product_columns.max()) + 1 if len(product_columns) else 1
    keys = firsts[:-1].cummax(0).values * bound + product_columns
    in_product = ops.searchsorted(keys, spans[2][in_left] * bound + right_columns[in_right])
    sources, targets = (in_product, in_left) if to_left else (in_left, in_product)
    count = spans.shape[1] if to_left else len(product_columns)
    return ops._summed_at(known[sources] * right[in_right], (count,), (targets,))
