"""What the replicas' `forward` assigns, for the module that they stand for."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

from cygrad.nn.modules.module import Module

_PLAIN = (int, float, complex, str, bytes, type(None))


def watch_assignments(network: Module, replicas: Sequence[Module]) -> Callable[[], None]:
    """Call the result after the replicas, to give `network` what their `forward` has assigned."""
    watched = [
        (module, [(each, dict(vars(each)), dict(each._buffers)) for each in twins])
        for module, *twins in zip(network.modules(), *(r.modules() for r in replicas), strict=False)
    ]

    def keep() -> None:
        for module, twins in watched:
            first, _, buffers = twins[0]
            for name, buffer in _changes(buffers, first._buffers).items():
                module.register_buffer(name, buffer, name not in first._non_persistent_buffers_set)
            _keep_attributes(module, [_changes(old, vars(each)) for each, old, _ in twins])

    return keep


def _changes(before: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    return {name: each for name, each in now.items() if before.get(name, before) is not each}


def _keep_attributes(module: Module, changes: list[dict[str, Any]]) -> None:
    # All or none, since a flag that is kept might speak of a tensor that is not.
    is_plain = all(isinstance(value, _PLAIN) for each in changes for value in each.values())
    if is_plain and all(each == changes[0] for each in changes):
        vars(module).update(changes[0])
        return
    stale = sorted({name for each in changes for name in each} & vars(module).keys())
    if stale and not module._forward_pre_hooks:  # Those of weight norms assign before every call.
        warnings.warn(
            f"the replicas of {type(module).__name__} have their own {', '.join(stale)}, so the "
            "module's stays as it was; return it from forward, or make it a buffer",
            stacklevel=4,
        )
