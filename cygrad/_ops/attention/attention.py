"""Scaled dot-product attention, a block of queries at a time. Scores are never saved."""

import math
from collections.abc import Iterator, Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.layer_arguments import check_floating, check_same_dtype
from cygrad._ops.precision import is_half, widened
from cygrad._ops.sampling.dropout import dropout
from cygrad._ops.sampling.seeding import randint

_SCORES_IN_A_BLOCK = 1 << 23
# The constants of SplitMix64 (Steele and others, 2014), as int64.
_GAMMA, *_MIXERS = (
    each - (1 << 64) for each in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)

Drop = tuple[Tensor, float] | None  # A seed, and a probability below 1.


def empty_heads(model: Tensor, width: int) -> Tensor:
    """Heads that were split off the last dim are laid out so that joining them copies nothing."""
    shape, strides = model.shape, model.stride()
    if len(shape) == 4 and 0 < strides[1] < strides[2]:
        return model.new_empty((shape[0], shape[2], shape[1], width)).transpose(1, 2)
    return model.new_empty((*shape[:-1], width))


def empty_gradients(inputs: Sequence[Tensor], wanted: Sequence[bool]) -> tuple[Tensor | None, ...]:
    pairs = zip(inputs, wanted, strict=True)
    return tuple([empty_heads(each, each.shape[-1]) if wants else None for each, wants in pairs])


def _blocks(query: Tensor, key: Tensor) -> Iterator[slice]:
    per_query = math.prod(query.shape[:-2]) * key.shape[-2]
    step = max(_SCORES_IN_A_BLOCK // max(per_query, 1), 1)
    length = query.shape[-2]
    return (slice(start, min(start + step, length)) for start in range(0, max(length, 1), step))


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else ops.cat(parts, -2)


def _weights(
    query: Tensor, key: Tensor, mask: Tensor | None, causal: bool, scale: float, rows: slice
) -> Tensor:
    """The attention of some queries. One that may look nowhere gets zeros."""
    scores = (query[..., rows, :] * scale) @ key.mT
    if causal:
        places = ops.arange(rows.start, rows.stop, device=query.device).unsqueeze(1)
        later = ops.arange(key.shape[-2], device=query.device) > places
        scores = scores.masked_fill(later, -math.inf)
    if mask is None or not key.shape[-2]:
        return ops.softmax(scores, -1)
    scores = scores + (mask if mask.shape[-2] == 1 else mask[..., rows, :])
    blind = scores.detach().amax(-1, True) == -math.inf
    return ops.softmax(scores.masked_fill(blind, 0), -1).masked_fill(blind, 0)


def _dropped(weights: Tensor, queries: int, rows: slice, drop: Drop) -> Tensor:
    """The weights of some queries, or their gradients, after dropout."""
    if drop is None:
        return weights
    (seed, p), device = drop, weights.device
    *leading, _, keys = weights.shape
    heads = ops.arange(math.prod(leading), device=device).view(*leading, 1, 1)
    lines = heads * queries + ops.arange(rows.start, rows.stop, device=device).unsqueeze(1)
    bits = seed + (lines * keys + ops.arange(keys, device=device)) * _GAMMA
    for shift, mixer in zip((30, 27), _MIXERS, strict=True):
        bits = (bits ^ (bits >> shift & (1 << 64 - shift) - 1)) * mixer
    return ops._masked_scale(weights, bits >= int(p * 2**64) - 2**63, 1 / (1 - p))


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    causal: bool,
    scale: float,
    drop: Drop = None,
) -> Tensor:
    """The query, key and value have the same leading dims, and the mask has as many."""
    dtype = query.dtype
    query, key, value = map(widened, (query, key, value))
    parts = [
        _dropped(_weights(query, key, mask, causal, scale, rows), query.shape[-2], rows, drop)
        @ value
        for rows in _blocks(query, key)
    ]
    return _joined(parts).to(dtype)


def _scores_backward(
    grad: Tensor, value: Tensor, weights: Tensor, rows: slice, drop: Drop
) -> Tensor:
    for_weights = _dropped(grad[..., rows, :] @ value.mT, grad.shape[-2], rows, drop)
    return ops._softmax_backward(for_weights, weights, -1)


def attend_backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    causal: bool,
    scale: float,
    wants_query: bool,
    wants_key: bool,
    wants_value: bool,
    drop: Drop = None,
) -> tuple[Tensor | None, ...]:
    dtype = query.dtype
    grad, query, key, value = map(widened, (grad, query, key, value))
    parts = []
    for_key = ops.zeros_like(key) if wants_key else None
    for_value = ops.zeros_like(value) if wants_value else None
    for rows in _blocks(query, key):
        weights = _weights(query, key, mask, causal, scale, rows)
        if wants_query or wants_key:
            for_scores = _scores_backward(grad, value, weights, rows, drop)
        if wants_query:
            parts.append(for_scores @ key * scale)
        if for_key is not None:
            for_key = ops.add(for_key, for_scores.mT @ query[..., rows, :], alpha=scale)
        if for_value is not None:
            kept = _dropped(weights, query.shape[-2], rows, drop)
            for_value = for_value + kept.mT @ grad[..., rows, :]
    found = _joined(parts) if wants_query else None, for_key, for_value
    return tuple(None if each is None else each.to(dtype) for each in found)


def mask_backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    causal: bool,
    scale: float,
    drop: Drop = None,
) -> Tensor:
    grad, query, key, value = map(widened, (grad, query, key, value))
    parts = []
    for rows in _blocks(query, key):
        weights = _weights(query, key, mask, causal, scale, rows)
        length = 1 if mask.shape[-2] == 1 else weights.shape[-2]
        part = _scores_backward(grad, value, weights, rows, drop)
        parts.append(part.sum_to_size(*mask.shape[:-2], length, mask.shape[-1]))
    return _joined(parts)


def _with_dropout(
    inputs: Sequence[Tensor], mask: Tensor | None, causal: bool, scale: float, p: float
) -> Tensor:
    def block(query: Tensor, key: Tensor, value: Tensor, rows: slice) -> Tensor:
        return dropout(_weights(query, key, mask, causal, scale, rows), p, True) @ value

    query, key, value = map(widened, inputs)
    blocks = list(_blocks(query, key))
    if len(blocks) == 1:
        return block(query, key, value, blocks[0]).to(inputs[0].dtype)
    parts = [
        ops._checkpoint(block, query, key, value, rows, use_reentrant=False) for rows in blocks
    ]
    return _joined(parts).to(inputs[0].dtype)


def _shared_heads(tensor: Tensor, query: Tensor) -> Tensor:
    if min(query.ndim, tensor.ndim) < 3 or query.shape[-3] % max(tensor.shape[-3], 1):
        raise RuntimeError(
            "Number of heads in key and value must divide the number of heads in query"
        )
    *leading, heads, length, width = tensor.shape
    if heads in (1, query.shape[-3]):
        return tensor
    copies = query.shape[-3] // max(heads, 1)
    return tensor.unsqueeze(-3).expand(*leading, heads, copies, length, width).flatten(-4, -3)


def _broadcast(inputs: Sequence[Tensor]) -> list[Tensor]:
    ndim = max(each.ndim for each in inputs)
    shapes = [(1,) * (ndim - each.ndim) + each.shape[:-2] for each in inputs]
    leading = [next((n for n in lengths if n != 1), 1) for lengths in zip(*shapes, strict=True)]
    return [each.expand(*leading, *each.shape[-2:]) for each in inputs]


def _additive(mask: Tensor, query: Tensor, key: Tensor) -> Tensor:
    if mask.dtype is ops.dtypes["bool"]:
        mask = ops.where(mask, query.new_zeros(()), -math.inf)
    elif mask.dtype is not query.dtype and mask.dtype is not ops.dtypes["float32"]:
        raise RuntimeError(
            f"Expected attn_mask of bool, float32 or {query.dtype}, but got {mask.dtype}"
        )
    mask.detach().expand(*query.shape[:-1], key.shape[-2])  # Raises if it does not broadcast.
    mask = mask if is_half(query) else mask.to(query.dtype)
    return mask.view((1,) * (query.ndim - mask.ndim) + mask.shape)


def scaled_dot_product(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    p: float,
    causal: bool,
    scale: float | None,
    grouped: bool,
) -> Tensor:
    name = "scaled_dot_product_attention"
    check_floating(name, query)
    check_same_dtype(name, query, key, value)
    shapes = query.shape, key.shape, value.shape
    if (
        min(map(len, shapes)) < 2
        or shapes[0][-1] != shapes[1][-1]
        or shapes[1][-2] != shapes[2][-2]
    ):
        raise RuntimeError(
            f"{name} expects shapes (..., L, E), (..., S, E) and (..., S, V), but got "
            f"{', '.join(str(list(shape)) for shape in shapes)}"
        )
    if not 0 <= p <= 1:
        raise RuntimeError(f"dropout probability has to be between 0 and 1, but got {p}")
    if grouped:
        key, value = _shared_heads(key, query), _shared_heads(value, query)
    if not query.shape[:-2] == key.shape[:-2] == value.shape[:-2]:
        query, key, value = _broadcast((query, key, value))
    if mask is not None:
        mask = _additive(mask, query, key)
    if scale is None:
        scale = 1 / math.sqrt(max(query.shape[-1], 1))
    if 0 < p < 1 and query.is_cuda:
        seed = randint(1 << 62, (), device=query.device)
        return ops._dropping_attention(query, key, value, mask, seed, causal, scale, p)
    if p:
        return _with_dropout((query, key, value), mask, causal, scale, p)
    return ops._attention(query, key, value, mask, causal, scale)
