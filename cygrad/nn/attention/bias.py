"""Causal masks for `scaled_dot_product_attention` that need no device, for its `attn_mask`."""

import enum
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad.nn.functional import scaled_dot_product_attention as _attention

__all__ = ["CausalBias", "CausalVariant", "causal_lower_right", "causal_upper_left"]
__dir__ = __all__.copy


class CausalVariant(enum.IntEnum):
    """The corner that the diagonal goes through, where queries and keys differ in number."""

    UPPER_LEFT = 1
    LOWER_RIGHT = 2


class CausalBias:
    """Lets each query see the keys up to a diagonal."""

    def __init__(self, variant: CausalVariant, seq_len_q: int, seq_len_kv: int) -> None:
        self.variant, self.seq_len_q, self.seq_len_kv = (
            CausalVariant(variant),
            seq_len_q,
            seq_len_kv,
        )

    def _materialize(self, device: Any = None) -> Tensor:
        shift = (self.seq_len_kv - self.seq_len_q) * (self.variant is CausalVariant.LOWER_RIGHT)
        size = self.seq_len_q, self.seq_len_kv
        return cygrad.ones(size, dtype=cygrad.bool, device=device).tril(shift)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _attend(*args, **(kwargs or {})) if func is _attention else NotImplemented

    def __repr__(self) -> str:
        return repr(self._materialize())


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: CausalBias,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    **options: Any,
) -> Tensor:
    if is_causal:
        raise ValueError("a CausalBias cannot be combined with is_causal=True")
    return _attention(query, key, value, attn_mask._materialize(query.device), dropout_p, **options)


def causal_upper_left(seq_len_q: int, seq_len_kv: int) -> CausalBias:
    """The first query sees only the first key, as with `is_causal`."""
    return CausalBias(CausalVariant.UPPER_LEFT, seq_len_q, seq_len_kv)


def causal_lower_right(seq_len_q: int, seq_len_kv: int) -> CausalBias:
    """The last query sees all keys, as when earlier keys come from a cache."""
    return CausalBias(CausalVariant.LOWER_RIGHT, seq_len_q, seq_len_kv)
