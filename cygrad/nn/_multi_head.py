"""Attention with several heads. A `layer` has the attributes of `MultiheadAttention`."""

import math
from types import SimpleNamespace
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad._ops.precision import is_half, widened
from cygrad.nn import functional as F

__all__ = ["multi_head_attention_forward"]


def _additive(mask: Tensor, name: str, like: Tensor) -> Tensor:
    """A mask as what it adds to the scores. A true element forbids its position."""
    if mask.dtype is cygrad.bool:
        return cygrad.where(mask, -math.inf, like.new_zeros(()))
    if not mask.is_floating_point():
        raise AssertionError(f"only bool and floating types of {name} are supported")
    return mask


def _project(layer: Any, query: Tensor, key: Tensor, value: Tensor) -> Any:
    joint, bias = layer.in_proj_weight, layer.in_proj_bias
    if joint is not None and query is key is value:
        return F.linear(query, joint, bias).chunk(3, -1)
    separate = layer.q_proj_weight, layer.k_proj_weight, layer.v_proj_weight
    weights = separate if joint is None else joint.chunk(3)
    biases = (None,) * 3 if bias is None else bias.chunk(3)
    return [F.linear(*each) for each in zip((query, key, value), weights, biases, strict=True)]


def _heads(layer: Any, projected: Tensor) -> Tensor:
    """A view as (batch, head, time, features)."""
    split = projected.view(*projected.shape[:-1], layer.num_heads, layer.head_dim)
    if split.ndim == 3:
        return split.transpose(0, 1).unsqueeze(0)
    return split.permute((0, 2, 1, 3) if layer.batch_first else (1, 2, 0, 3))


def _joint_mask(q: Tensor, k: Tensor, attn_mask: Any, padding: Any, batched: bool) -> Tensor | None:
    batch, heads, targets, _ = q.shape
    sources = k.shape[2]
    if attn_mask is not None:
        shapes = (targets, sources), (batch * heads, targets, sources)
        if attn_mask.shape not in shapes:
            raise RuntimeError(
                f"The shape of attn_mask is {tuple(attn_mask.shape)}, but should be "
                f"{shapes[0]} or {shapes[1]}."
            )
        attn_mask = _additive(attn_mask, "attn_mask", q)
        if attn_mask.ndim == 3:
            attn_mask = attn_mask.reshape(batch, heads, targets, sources)
    if padding is None:
        return attn_mask
    shape = (batch, sources) if batched else (sources,)
    if padding.shape != shape:
        raise AssertionError(
            f"Expected key_padding_mask of shape {shape}, but got {tuple(padding.shape)}"
        )
    padding = _additive(padding, "key_padding_mask", q).reshape(batch, 1, 1, sources)
    return padding if attn_mask is None else attn_mask + padding


def _append_sources(layer: Any, k: Tensor, v: Tensor, mask: Any) -> tuple[Tensor, Tensor, Any]:
    extras = (
        [] if layer.bias_k is None else [(_heads(layer, layer.bias_k), _heads(layer, layer.bias_v))]
    )
    if layer.add_zero_attn:
        extras.append((k.new_zeros(()), v.new_zeros(())))
    shape = (*k.shape[:2], 1, layer.head_dim)
    for extra_k, extra_v in extras:
        k = cygrad.cat([k, extra_k.expand(shape)], 2)
        v = cygrad.cat([v, extra_v.expand(shape)], 2)
        mask = None if mask is None else F.pad(mask, (0, 1))
    return k, v, mask


def attend(
    layer: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """The output, and the weights if needed. `is_causal` promises that `attn_mask` is."""
    batched = query.ndim == 3
    if query.ndim not in (2, 3) or key.ndim != query.ndim or key.shape[:-1] != value.shape[:-1]:
        shapes = [tuple(each.shape) for each in (query, key, value)]
        raise AssertionError(f"query, key and value do not fit together, with shapes {shapes}")
    if is_causal and attn_mask is None:
        raise RuntimeError("Need attn_mask if specifying the is_causal hint.")
    q, k, v = (_heads(layer, each) for each in _project(layer, query, key, value))
    if len(q) != len(k):
        raise RuntimeError(f"query has a batch of {len(q)}, but key has one of {len(k)}")
    mask = _joint_mask(q, k, attn_mask, key_padding_mask, batched)
    k, v, mask = _append_sources(layer, k, v, mask)
    dropout = layer.dropout if layer.training else 0.0
    weights = None
    if need_weights:
        scores = (widened(q) * layer.head_dim**-0.5) @ widened(k).mT
        weights = (scores if mask is None else scores + mask).softmax(-1)
        weights = F.dropout(weights.to(q.dtype) if is_half(q) else weights, dropout)
        heads = weights @ v
        weights = weights.mean(1) if average_attn_weights else weights
        weights = weights if batched else weights.squeeze(0)
    elif is_causal and key_padding_mask is None:
        heads = F.scaled_dot_product_attention(q, k, v, None, dropout, True)
    else:
        heads = F.scaled_dot_product_attention(q, k, v, mask, dropout)
    merged = heads.permute((0, 2, 1, 3) if layer.batch_first else (2, 0, 1, 3))
    return F.linear(
        merged.reshape(query.shape), layer.out_proj.weight, layer.out_proj.bias
    ), weights


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """`MultiheadAttention` as a function of its weights, with time as the first dim."""
    if static_k is not None or static_v is not None:
        raise NotImplementedError("static_k and static_v are not supported")
    if query.shape[-1] != embed_dim_to_check or embed_dim_to_check % num_heads:
        raise AssertionError(
            f"expected {embed_dim_to_check} features that {num_heads} heads share evenly, "
            f"but got {query.shape[-1]}"
        )
    if (bias_k is None) != (bias_v is None):
        raise AssertionError("bias_k and bias_v must be given together")
    layer = SimpleNamespace(
        num_heads=num_heads,
        head_dim=embed_dim_to_check // num_heads,
        batch_first=False,
        training=training,
        dropout=dropout_p,
        add_zero_attn=add_zero_attn,
        in_proj_weight=None if use_separate_proj_weight else in_proj_weight,
        in_proj_bias=in_proj_bias,
        q_proj_weight=q_proj_weight,
        k_proj_weight=k_proj_weight,
        v_proj_weight=v_proj_weight,
        bias_k=None if bias_k is None else bias_k.reshape(1, 1, -1),
        bias_v=None if bias_v is None else bias_v.reshape(1, 1, -1),
        out_proj=SimpleNamespace(weight=out_proj_weight, bias=out_proj_bias),
    )
    options = key_padding_mask, need_weights, attn_mask, average_attn_weights, is_causal
    return attend(layer, query, key, value, *options)
