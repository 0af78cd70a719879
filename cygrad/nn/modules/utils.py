"""The helpers that other libraries import from PyTorch's module of this name."""

from collections.abc import MutableMapping
from functools import partial
from typing import Any

from cygrad.nn.modules._shared import per_dim

__all__ = ["consume_prefix_in_state_dict_if_present"]
__dir__ = __all__.copy

_single, _pair, _triple = (partial(per_dim, dims) for dims in (1, 2, 3))


def consume_prefix_in_state_dict_if_present(
    state_dict: MutableMapping[str, Any], prefix: str
) -> None:
    """Strip a prefix, such as "module.", from the keys that have it."""
    for key in [key for key in state_dict if key.startswith(prefix)]:
        state_dict[key.removeprefix(prefix)] = state_dict.pop(key)
