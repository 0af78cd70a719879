"""Small helpers that the layers share."""

from collections.abc import Iterable, Sequence
from typing import Any

import cygrad
from cygrad.nn import init
from cygrad.nn.parameter import Parameter

Ints = int | Sequence[int]

MOST_REPEATS = 100_000


def check_repeats(name: str, count: int) -> None:
    """Refuse a count that a loop would work on until time or memory ran out."""
    if not 0 <= count <= MOST_REPEATS:
        raise ValueError(f"{name} must be from 0 to {MOST_REPEATS}, but is {count}")


def per_dim(dims: int, value: Any) -> tuple[Any, ...]:
    """A sequence as a tuple, or one value repeated for every dim."""
    return tuple(value) if isinstance(value, Iterable) else (value,) * dims


def new_parameter(shape: Ints, device: Any, dtype: Any, wanted: bool = True) -> Any:
    """A parameter with unset values, or None if it is not wanted."""
    return Parameter(cygrad.empty(shape, device=device, dtype=dtype)) if wanted else None


def require_dims(module: object, input: cygrad.Tensor, *ranks: int) -> None:
    if input.ndim not in ranks:
        wanted = " or ".join(f"{rank}D" for rank in ranks)
        raise ValueError(
            f"{type(module).__name__}: expected {wanted} input (got {input.ndim}D input)"
        )


def unusual(module: object, **defaults: Any) -> str:
    """For a `repr`: the attributes that differ from these defaults, each after a comma."""
    values = {name: getattr(module, name) for name in defaults}
    return "".join(f", {k}={v}" for k, v in values.items() if v != defaults[k])


def reset_affine(weight: cygrad.Tensor, bias: cygrad.Tensor | None, fan_in: int) -> None:
    """Draw both uniformly within 1 / sqrt(fan_in)."""
    bound = fan_in**-0.5 if fan_in else 0.0
    init.uniform_(weight, -bound, bound)
    if bias is not None:
        init.uniform_(bias, -bound, bound)
