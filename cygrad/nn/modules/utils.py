"""Small helpers that the layers share."""

from collections.abc import Iterable, MutableMapping, Sequence
from functools import partial
from typing import Any

import cygrad
from cygrad.nn.parameter import Parameter

Ints = int | Sequence[int]


def per_dim(dims: int, value: Any) -> tuple[Any, ...]:
    """A sequence as a tuple, or one value repeated for every dim."""
    return tuple(value) if isinstance(value, Iterable) else (value,) * dims


_single, _pair, _triple = (partial(per_dim, dims) for dims in (1, 2, 3))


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


def consume_prefix_in_state_dict_if_present(
    state_dict: MutableMapping[str, Any], prefix: str
) -> None:
    """Strip a prefix, such as "module.", from the keys that have it."""
    for key in [key for key in state_dict if key.startswith(prefix)]:
        state_dict[key.removeprefix(prefix)] = state_dict.pop(key)
