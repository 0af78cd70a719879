"""Rows of a table, chosen by index, alone or reduced in bags."""

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.conversion import from_numpy
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.layer_arguments import check_same_dtype
from cygrad._ops.precision import widened


def look_up(weight: Tensor, indices: Tensor) -> Tensor:
    return ops.index_select(weight, 0, indices.reshape(-1)).view(*indices.shape, weight.shape[1])


def look_up_backward(
    grad: Tensor, indices: Tensor, shape: tuple[int, ...], padding: int | None, by_frequency: bool
) -> Tensor:
    rows = (indices.reshape(-1).long(),)
    grad = widened(grad).reshape(indices.numel(), shape[1])
    total = ops._summed_at(grad, shape, rows)
    if by_frequency:
        counts = ops._summed_at(ops.ones_like(rows[0]), shape[:1], rows)
        total = total / counts.clamp_min(1).unsqueeze(1)
    if padding is not None:
        total[padding] = 0
    return total


def _padding_row(weight: Tensor, padding: int | None) -> int | None:
    if weight.ndim != 2:
        raise RuntimeError(f"'weight' must be 2-D, but has shape {list(weight.shape)}")
    rows = weight.shape[0]
    if padding is not None and not -rows <= padding < rows:
        raise AssertionError("Padding_idx must be within num_embeddings")
    return None if padding is None else padding % rows


def _renormalise(weight: Tensor, indices: Tensor, limit: float, p: float) -> None:
    weight, indices = weight.detach(), indices.reshape(-1).long()
    rows = widened(weight.index_select(0, indices))
    lengths = ops.norm(rows, p, 1, True)
    rows = ops.where(lengths > limit, rows * (limit / (lengths + 1e-7)), rows)
    weight[indices] = rows.to(weight.dtype)


def embedding(
    indices: Tensor,
    weight: Tensor,
    padding: int | None,
    max_norm: float | None,
    p: float,
    by_frequency: bool,
    sparse: bool,
) -> Tensor:
    padding = _padding_row(weight, padding)
    if indices.dtype is not ops.dtypes["int64"] and indices.dtype is not ops.dtypes["int32"]:
        raise RuntimeError(f"embedding expects indices of int64 or int32, but got {indices.dtype}")
    if sparse:
        raise NotImplementedError("cygrad has no sparse gradients; pass sparse=False")
    if max_norm is not None:
        _renormalise(weight, indices, max_norm, p)
    return ops._embedding(weight, indices, padding, by_frequency)


def _bags(indices: Tensor, offsets: Tensor | None, with_end: bool) -> tuple[Tensor, int]:
    """The bag of each index that lies in one, and the number of bags."""
    if indices.ndim == 2:
        if offsets is not None:
            raise ValueError("if input is 2D, each row is a bag, and offsets has to be None")
        count, length = indices.shape
        bags = ops.arange(count, device=indices.device).unsqueeze(1).expand(count, length)
        return bags.reshape(-1), count
    if indices.ndim != 1 or offsets is None or offsets.ndim != 1:
        raise ValueError("input has to be 2D, or 1D with 1D offsets")
    if offsets.is_floating_point() or (with_end and not offsets.numel()):
        raise RuntimeError(
            "offsets must be integers, and hold the end if include_last_offset is set"
        )
    edges = offsets.cpu().numpy()
    edges = edges if with_end else np.append(edges, indices.numel())
    lengths = np.diff(edges)
    if len(lengths) and (edges[0] != 0 or lengths.min() < 0 or edges[-1] > indices.numel()):
        raise RuntimeError("offsets must start at 0, not descend, and stay within the input")
    return from_numpy(np.arange(len(lengths)).repeat(lengths)).to(indices.device), len(lengths)


def _bag_maxima(rows: Tensor, bags: Tensor, count: int) -> Tensor:
    """The bags are laid side by side, the shorter ones filled up with their last row."""
    lengths = np.bincount(bags.cpu().numpy(), minlength=count)
    ends = lengths.cumsum()[:, None]
    places = np.minimum(ends - lengths[:, None] + np.arange(lengths.max(initial=1)), ends - 1)
    places[lengths == 0] = len(rows)
    rows = ops.constant_pad_nd(rows, (0, 0, 0, 1))
    return rows[from_numpy(places).to(rows.device)].max(1)[0]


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
    padding = _padding_row(weight, padding)
    bags, count = _bags(indices, offsets, with_end)
    indices = indices.reshape(-1)[: len(bags)]
    rows = widened(embedding(indices, weight, padding, max_norm, p, by_frequency, sparse))
    if scales is not None:
        rows = rows * scales.reshape(-1, 1)[: len(bags)]
    if padding is not None:
        rows, bags = rows[indices != padding], bags[indices != padding]
    if mode == "max":
        return _bag_maxima(rows, bags, count).to(weight.dtype)
    total = ops._summed_at(rows, (count, weight.shape[1]), (bags,))
    if mode == "mean":
        lengths = ops._summed_at(ops.ones_like(bags), (count,), (bags,))
        total = total / lengths.clamp_min(1).unsqueeze(1)
    return total.to(weight.dtype)
