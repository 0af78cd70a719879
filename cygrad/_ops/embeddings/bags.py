"""Rows of a table, reduced in bags. Bag `b` has the indices from `edges[b]` up to `edges[b + 1]`.

The decompositions send the indices that do not count to one more bag, which they drop.
"""

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.checks import require
from cygrad._ops.embeddings.embeddings import check_lookup, summed_by_row
from cygrad._ops.layer_arguments import check_same_dtype
from cygrad._ops.precision import widened


def _members(indices: Tensor, edges: Tensor, padding: int | None) -> tuple[Tensor, Tensor, int]:
    """The indices, with 0 for those that do not count; the bag of each; and the number of bags."""
    count = len(edges) - 1
    fits = (edges[0] == 0) & (edges[-1] <= len(indices)) & (edges[:-1] <= edges[1:]).all()
    message = "offsets must start at 0, not descend, and stay within the input"
    require(fits, RuntimeError, message, waits=True)
    bags = ops.searchsorted(edges[1:], ops.arange(len(indices), device=edges.device), right=True)
    if padding is not None:
        bags = ops.where(indices == padding, count, bags)
    return ops.where(bags < count, indices, 0), bags, count


def _sizes(bags: Tensor, count: int) -> Tensor:
    return ops._summed_at(ops.ones_like(bags), (count + 1,), (bags,))[:count].unsqueeze(1)


def _spread(grad: Tensor, bags: Tensor) -> Tensor:
    return ops.constant_pad_nd(grad, (0, 0, 0, 1)).index_select(0, bags)


def sums(
    weight: Tensor,
    scales: Tensor | None,
    indices: Tensor,
    edges: Tensor,
    mean: bool,
    padding: int | None,
) -> Tensor:
    indices, bags, count = _members(indices, edges, padding)
    rows = widened(weight.index_select(0, indices))
    if scales is not None:
        rows = rows * scales.unsqueeze(1)
    total = ops._summed_at(rows, (count + 1, weight.shape[1]), (bags,))[:count]
    return (total / _sizes(bags, count).clamp_min(1) if mean else total).to(weight.dtype)


def table_gradient(
    grad: Tensor,
    scales: Tensor | None,
    indices: Tensor,
    edges: Tensor | None,
    rows: int,
    mean: bool,
    padding: int | None,
    by_frequency: bool,
) -> Tensor:
    """Without edges, each index is a bag."""
    grads, counted = widened(grad), None
    if edges is not None:
        indices, bags, count = _members(indices, edges, padding)
        grads = _spread(grads / _sizes(bags, count).clamp_min(1) if mean else grads, bags)
        counted = bags < count
    elif padding is not None:
        counted = indices != padding
    if scales is not None:
        grads = grads * scales.unsqueeze(1)
    return summed_by_row(grads, indices, counted, rows, by_frequency).to(grad.dtype)


def scales_gradient(
    grad: Tensor, weight: Tensor, indices: Tensor, edges: Tensor, padding: int | None
) -> Tensor:
    indices, bags, count = _members(indices, edges, padding)
    rows = ops.where((bags < count).unsqueeze(1), widened(weight.index_select(0, indices)), 0)
    return (rows * _spread(grad, bags)).sum(1).to(weight.dtype)


def new_choices(weight: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
    count = len(edges) - 1
    return edges.new_empty(count, weight.size(1)), edges.new_empty(count, 1, dtype=bool)


def argmax(
    weight: Tensor, indices: Tensor, edges: Tensor, padding: int | None
) -> tuple[Tensor, Tensor]:
    indices, bags, count = _members(indices, edges, padding)
    rows, end = weight.index_select(0, indices), len(indices)
    shape, spread = (count + 1, weight.shape[1]), bags.unsqueeze(1).expand(rows.shape)
    peaks = rows.new_zeros(shape).scatter_reduce(0, spread, rows, "amax", include_self=False)
    wins = (rows == peaks.index_select(0, bags)) | rows.isnan()
    places = ops.where(wins, ops.arange(end, device=rows.device).unsqueeze(1), end)
    firsts = bags.new_full(shape, end).scatter_reduce(0, spread, places, "amin")[:count]
    return ops.constant_pad_nd(indices, (0, 1))[firsts], _sizes(bags, count) > 0


def _edges(indices: Tensor, offsets: Tensor | None, with_end: bool) -> Tensor:
    if indices.ndim == 2:
        if offsets is not None:
            raise ValueError("if input is 2D, each row is a bag, and offsets has to be None")
        return ops.arange(len(indices) + 1, device=indices.device) * indices.shape[1]
    if indices.ndim != 1 or offsets is None or offsets.ndim != 1:
        raise ValueError("input has to be 2D, or 1D with 1D offsets")
    if offsets.is_floating_point() or (with_end and not offsets.numel()):
        raise RuntimeError(
            "offsets must be integers, and hold the end if include_last_offset is set"
        )
    edges = offsets.to(indices.device, ops.dtypes["int64"])
    if len(edges) <= with_end:  # There is no bag.
        return edges.new_zeros(1)
    return edges if with_end else ops.cat([edges, edges.new_full((1,), len(indices))])


def embedding_bag(
    indices: Tensor,
    weight: Tensor,
    offsets: Tensor | None,
    max_norm: float | None,
    p: float,
    by_frequency: bool,
    mode: str,
    sparse: bool,
    scales: Tensor | None,
    with_end: bool,
    padding: int | None,
) -> Tensor:
    if mode not in ("sum", "mean", "max"):
        raise ValueError("mode has to be one of sum, mean or max")
    if mode == "max" and by_frequency:
        raise ValueError("max mode does not support scaling the gradient by the frequency")
    if scales is not None and mode != "sum":
        raise NotImplementedError("per_sample_weights is only supported for mode='sum'")
    if scales is not None and scales.shape != indices.shape:
        raise ValueError("per_sample_weights must have the same shape as the input")
    check_same_dtype("embedding_bag", weight, scales)
    padding = check_lookup(indices, weight, padding)
    edges = _edges(indices, offsets, with_end)
    indices = indices.reshape(-1).long()
    if max_norm is not None:
        ops._shorten_rows_(weight.detach(), indices, edges, max_norm, p)
    if sparse:  # The bags draw on a table of the rows that are used, with a row for the padding.
        indices, bags, count = _members(indices, edges, padding)
        counted = (bags < count).nonzero().view(-1)
        weight = ops._sparse_embedding(weight, indices[counted], None, by_frequency)
        weight, padding, by_frequency = (
            ops.constant_pad_nd(weight, (0, 0, 0, 1)),
            len(weight),
            False,
        )
        indices = ops.where(bags < count, (bags < count).cumsum(0) - 1, padding)
    if mode == "max" and len(indices):
        chosen, filled = ops._bag_argmax(weight, indices, edges, padding)
        return ops.where(filled, weight.gather(0, chosen), 0)
    scales = None if scales is None else scales.reshape(-1)
    return ops._bag_sums(weight, scales, indices, edges, mode == "mean", padding, by_frequency)
