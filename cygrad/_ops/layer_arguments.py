"""What the layers do to their arguments before any work."""

import operator
from typing import Any

from cygrad._core.tensor.tensor import Tensor


def per_dim(value: Any, count: int, name: str, least: int) -> tuple[int, ...]:
    """One integer for each of `count` dims, from that many or from one for all."""
    values = tuple(value) if isinstance(value, (tuple, list)) else (value,)
    if len(values) == 1:
        values = (operator.index(values[0]),) * count
    elif len(values) == count:
        values = tuple(map(operator.index, values))
    else:
        raise RuntimeError(f"{name} must be one integer or {count} of them, but has {len(values)}")
    if min(values) < least:
        raise RuntimeError(f"{name} must be at least {least}, but is {list(values)}")
    return values


def check_channels_first(name: str, shape: tuple[int, ...], count: int) -> None:
    """Refuse all but channels of `count` dims, alone or in a batch."""
    if not count < len(shape) <= count + 2:
        raise RuntimeError(
            f"Expected {count + 1}D (unbatched) or {count + 2}D (batched) input to {name}, but got "
            f"input of size: {list(shape)}"
        )


def check_same_dtype(name: str, first: Tensor, *others: Tensor | None) -> None:
    for other in others:
        if other is not None and other.dtype is not first.dtype:
            raise RuntimeError(
                f"{name} expected its tensors to have the same dtype, but got {first.dtype} and "
                f"{other.dtype}"
            )


def check_floating(name: str, tensor: Tensor) -> None:
    if not tensor.is_floating_point():
        raise NotImplementedError(f"{name} is not implemented for {tensor.dtype}")
