"""Rows of a table, chosen by index."""

from cygrad._core.registry import ops
from cygrad._core.tensor.formats import sparse_coo
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.precision import widened
from cygrad._ops.sparse.patterns import Pattern


def look_up(weight: Tensor, indices: Tensor) -> Tensor:
    return ops.index_select(weight, 0, indices.reshape(-1)).view(*indices.shape, weight.shape[1])


def look_up_backward(
    grad: Tensor, indices: Tensor, shape: tuple[int, ...], padding: int | None, by_frequency: bool
) -> Tensor:
    grad, indices = grad.reshape(indices.numel(), shape[1]), indices.reshape(-1).long()
    return ops._table_gradient(grad, None, indices, None, shape[0], False, padding, by_frequency)


def sparse_backward(
    grad: Tensor, indices: Tensor, shape: tuple[int, ...], padding: int | None, by_frequency: bool
) -> Tensor:
    """An entry for each row that was looked up, however often."""
    grad, indices = grad.reshape(indices.numel(), shape[1]), indices.reshape(-1)
    if padding is not None:
        kept = (indices != padding).nonzero().view(-1)
        grad, indices = grad.index_select(0, kept), indices.index_select(0, kept)
    pattern = Pattern(indices.unsqueeze(0), shape[:1])
    if by_frequency:
        grad = grad / pattern.spread(pattern.merge(ops.ones_like(pattern.indices[0]))).unsqueeze(1)
    return ops._sparse(grad, pattern, sparse_coo)


def summed_by_row(
    grads: Tensor, indices: Tensor, counted: Tensor | None, rows: int, by_frequency: bool
) -> Tensor:
    """The gradient of a table, from those of the rows that were looked up and that count."""
    if counted is not None:
        grads = ops.where(counted.unsqueeze(1), grads, 0)
    total = ops._summed_at(grads, (rows, grads.shape[1]), (indices,))
    if by_frequency:
        uses = ops.ones_like(indices) if counted is None else counted.long()
        return total / ops._summed_at(uses, (rows,), (indices,)).clamp_min(1).unsqueeze(1)
    return total


def shorten_rows(
    weight: Tensor, indices: Tensor, edges: Tensor | None, limit: float, p: float
) -> None:
    """Indices from the last of the edges on do not count."""
    any_count: Tensor | bool = True
    if edges is not None:
        counted = ops.arange(len(indices), device=indices.device) < edges[-1]
        any_count = edges[-1] > 0
        indices = ops.where(counted, indices, indices[:1] * any_count)
    rows = widened(weight.index_select(0, indices))
    lengths = ops.norm(rows, p, 1, True)
    rows = ops.where((lengths > limit) & any_count, rows * (limit / (lengths + 1e-7)), rows)
    weight[indices] = rows.to(weight.dtype)


def check_lookup(indices: Tensor, weight: Tensor, padding: int | None) -> int | None:
    """Returns the padding's row, counted from the first."""
    if weight.ndim != 2:
        raise RuntimeError(f"'weight' must be 2-D, but has shape {list(weight.shape)}")
    rows = weight.shape[0]
    if padding is not None and not -rows <= padding < rows:
        raise AssertionError("Padding_idx must be within num_embeddings")
    if indices.dtype is not ops.dtypes["int64"] and indices.dtype is not ops.dtypes["int32"]:
        raise RuntimeError(f"embedding expects indices of int64 or int32, but got {indices.dtype}")
    return None if padding is None else padding % rows


def embedding(
    indices: Tensor,
    weight: Tensor,
    padding: int | None,
    max_norm: float | None,
    p: float,
    by_frequency: bool,
    sparse: bool,
) -> Tensor:
    padding = check_lookup(indices, weight, padding)
    if max_norm is not None:
        ops._shorten_rows_(weight.detach(), indices.reshape(-1).long(), None, max_norm, p)
    return (ops._sparse_embedding if sparse else ops._embedding)(
        weight, indices, padding, by_frequency
    )
