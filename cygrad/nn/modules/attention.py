"""Attention with several heads."""

import math
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad.nn import functional as F
from cygrad.nn import init
from cygrad.nn.modules.linear import Linear
from cygrad.nn.modules.module import Module
from cygrad.nn.modules.utils import new_parameter

__all__ = ["MultiheadAttention"]


def _additive(mask: Tensor, name: str, like: Tensor) -> Tensor:
    """A mask as what it adds to the scores. A true element forbids its position."""
    if mask.dtype is cygrad.bool:
        return cygrad.where(mask, -math.inf, like.new_zeros(()))
    if not mask.is_floating_point():
        raise AssertionError(f"only bool and floating types of {name} are supported")
    return mask


class MultiheadAttention(Module):
    """Projects queries, keys and values, attends in each head, and projects the result.

    Inputs are (time, batch, features), or (batch, time, features) with `batch_first`, or have no
    batch. `add_bias_kv` appends a trained key and value, and `add_zero_attn` a zero one.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if min(embed_dim, num_heads) <= 0:
            raise ValueError("embed_dim and num_heads must be greater than 0")
        if embed_dim % num_heads:
            raise AssertionError("embed_dim must be divisible by num_heads")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first
        joint = self._qkv_same_embed_dim = self.kdim == self.vdim == embed_dim
        for name, shape, wanted in (
            ("in_proj_weight", (3 * embed_dim, embed_dim), joint),
            ("q_proj_weight", (embed_dim, embed_dim), not joint),
            ("k_proj_weight", (embed_dim, self.kdim), not joint),
            ("v_proj_weight", (embed_dim, self.vdim), not joint),
            ("in_proj_bias", (3 * embed_dim,), bias),
            ("bias_k", (1, 1, embed_dim), add_bias_kv),
            ("bias_v", (1, 1, embed_dim), add_bias_kv),
        ):
            self.register_parameter(name, new_parameter(shape, device, dtype, wanted))
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        weights = self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        for fill, tensors in (
            (init.xavier_uniform_, weights),
            (init.zeros_, (self.in_proj_bias, self.out_proj.bias)),
            (init.xavier_normal_, (self.bias_k, self.bias_v)),
        ):
            for tensor in tensors:
                if tensor is not None:
                    fill(tensor)

    def _project(self, query: Tensor, key: Tensor, value: Tensor) -> Any:
        joint, bias = self.in_proj_weight, self.in_proj_bias
        if joint is not None and query is key is value:
            return F.linear(query, joint, bias).chunk(3, -1)
        separate = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        weights = separate if joint is None else joint.chunk(3)
        biases = (None,) * 3 if bias is None else bias.chunk(3)
        return [F.linear(*each) for each in zip((query, key, value), weights, biases, strict=True)]

    def _heads(self, projected: Tensor) -> Tensor:
        """A view as (batch, head, time, features)."""
        split = projected.view(*projected.shape[:-1], self.num_heads, self.head_dim)
        if split.ndim == 3:
            return split.transpose(0, 1).unsqueeze(0)
        return split.permute((0, 2, 1, 3) if self.batch_first else (1, 2, 0, 3))

    def _joint_mask(
        self, q: Tensor, k: Tensor, attn_mask: Any, padding: Any, batched: bool
    ) -> Tensor | None:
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

    def _append_sources(self, k: Tensor, v: Tensor, mask: Any) -> tuple[Tensor, Tensor, Any]:
        extras = (
            [] if self.bias_k is None else [(self._heads(self.bias_k), self._heads(self.bias_v))]
        )
        if self.add_zero_attn:
            extras.append((k.new_zeros(()), v.new_zeros(())))
        shape = (*k.shape[:2], 1, self.head_dim)
        for extra_k, extra_v in extras:
            k = cygrad.cat([k, extra_k.expand(shape)], 2)
            v = cygrad.cat([v, extra_v.expand(shape)], 2)
            mask = None if mask is None else F.pad(mask, (0, 1))
        return k, v, mask

    def forward(
        self,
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
        q, k, v = map(self._heads, self._project(query, key, value))
        if len(q) != len(k):
            raise RuntimeError(f"query has a batch of {len(q)}, but key has one of {len(k)}")
        mask = self._joint_mask(q, k, attn_mask, key_padding_mask, batched)
        k, v, mask = self._append_sources(k, v, mask)
        dropout = self.dropout if self.training else 0.0
        weights = None
        if need_weights:
            scores = (q * self.head_dim**-0.5) @ k.mT
            weights = F.dropout((scores if mask is None else scores + mask).softmax(-1), dropout)
            heads = weights @ v
            weights = weights.mean(1) if average_attn_weights else weights
            weights = weights if batched else weights.squeeze(0)
        elif is_causal and key_padding_mask is None:
            heads = F.scaled_dot_product_attention(q, k, v, None, dropout, True)
        else:
            heads = F.scaled_dot_product_attention(q, k, v, mask, dropout)
        merged = heads.permute((0, 2, 1, 3) if self.batch_first else (2, 0, 1, 3))
        return F.linear(
            merged.reshape(query.shape), self.out_proj.weight, self.out_proj.bias
        ), weights
