"""The products of a sparse and a dense matrix, on values and patterns. Nothing is recorded here."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from cygrad._core.dispatch.host import on_arrays, require
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.levels import levels_in, lift, lower
from cygrad._ops.precision import widened
from cygrad._ops.sparse.patterns import Pattern, counting

_RUN = 1 << 22  # The most elements that operators gather at a time, for each member of a batch.


def library_of(xp: Any) -> Any:
    return importlib.import_module("scipy.sparse" if xp is np else "cupyx.scipy.sparse")


def transposed(pattern: Pattern) -> Pattern:
    return pattern.transposed


def by_columns(function: Callable[[Tensor], Tensor], matrix: Tensor) -> Tensor:
    """For a function that treats each column alike, a batch is just more columns."""
    if not (levels := levels_in(matrix)):
        return function(matrix)
    whole = lower(matrix, levels).movedim(-2, 0)
    result = function(whole.flatten(1))
    return lift(result.unflatten(1, whole.shape[1:]).movedim(0, -2), levels)


def _runs(count: int, width: int) -> list[slice]:
    step = max(_RUN // max(width, 1), 1)
    return [slice(start, start + step) for start in range(0, max(count, 1), step)]


def times_dense(values: Tensor, dense: Tensor, pattern: Pattern) -> Tensor:
    dtype, values, dense = values.dtype, widened(values), widened(dense)
    if not values._is_batched() and (values.is_floating_point() or values.is_complex()):
        product = by_columns(lambda x: ops._rows_product(values, x, *pattern.by_rows), dense)
        return product.to(dtype)
    rows, columns = pattern.coordinates
    total = ops._batched_like(dense.new_empty(()), (values,))
    total = total.new_zeros(pattern.sizes[0], dense.shape[1])
    for run in _runs(pattern.count, dense.shape[1]):
        terms = values[run].unsqueeze(1) * dense.index_select(0, columns[run])
        total.index_add_(0, rows[run], terms)
    return total.to(dtype)


def sampled(left: Tensor, right: Tensor, pattern: Pattern) -> Tensor:
    return ops._row_dots(widened(left), widened(right), *pattern.coordinates).to(left.dtype)


def row_dots_in_runs(left: Tensor, right: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    dots = [
        (left.index_select(0, rows[run]) * right.index_select(0, columns[run])).sum(1)
        for run in _runs(len(rows), left.shape[1])
    ]
    return ops.cat(dots).to(left.dtype)


def group_by_sorting(keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    keys, order = keys.sort(stable=True)
    return ops.searchsorted(keys, counting(count + 1, keys)), order


def _multiply(xp: Any, out: Any, values: Any, dense: Any, starts: Any, columns: Any) -> None:
    shape = len(out), len(dense)
    # CuPy may sort the entries in place.
    out[...] = library_of(xp).csr_matrix((values, columns, starts), shape, copy=True) @ dense


def rows_product_by_library(
    values: Tensor, dense: Tensor, starts: Tensor, columns: Tensor, order: Tensor | None
) -> Tensor:
    out = values.new_empty(len(starts) - 1, dense.shape[1])
    if not (out.numel() and len(values)):
        return out.zero_()
    if max(len(values), len(out), len(dense)) >> 31 and not out.is_cpu:
        raise NotImplementedError("on a GPU, sparse products count rows and entries in int32")
    fits = ((columns >= 0) & (columns < len(dense))).all() & (starts.diff() >= 0).all()
    require(fits, RuntimeError, "the indices of a sparse matrix are out of bounds")
    values = values if order is None else values.index_select(0, order)
    on_arrays(_multiply, (out,), (values, dense, starts, columns))
    return out
