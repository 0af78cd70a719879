"""Copies of a model whose gradients flow back to the original."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from cygrad import Tensor
from cygrad.nn._dispatch import global_hooks
from cygrad.nn.modules.module import Module
from cygrad.nn.parallel._devices import DeviceLike, all_live
from cygrad.nn.parallel._functions import Broadcast
from cygrad.nn.parameter import is_lazy

__all__ = ["replicate"]

_M = TypeVar("_M", bound=Module)

# What a forward pass may change, and must not change for the other replicas.
_CONTAINERS = (*global_hooks, "_non_persistent_buffers_set")
_PLAIN = (int, float, complex, str, bytes, type(None))


def replicate(network: _M, devices: Sequence[DeviceLike], detach: bool = False) -> list[_M]:
    """A replica of `network` for each device. With `detach`, no gradient flows back from them.

    The first replica keeps the tensors that are on its device already, so that what it writes to a
    buffer lasts. The others get copies. Tied tensors and shared submodules stay so in each.
    """
    places = all_live(devices)
    stand_ins: list[dict[int, Tensor]] = [{} for _ in places]
    for name, tensor in (*network.named_parameters(), *network.named_buffers()):
        if is_lazy(tensor):
            raise RuntimeError(f"cannot replicate the uninitialized '{name}': call the module once")
        source = tensor.detach() if detach else tensor
        kept = [source] if source.device == places[0] else []
        others = places[len(kept) :]
        copies = [*kept, *(Broadcast.apply(others, source) if others else ())]
        for found, each in zip(stand_ins, copies, strict=True):
            found[id(tensor)] = each
    return [_replica_with(network, each) for each in stand_ins]


def _replica_with(network: _M, tensors: Mapping[int, Tensor]) -> _M:
    """A new tree of modules, in which `tensors` replace the members that have those ids."""
    originals = list(network.modules())
    replicas = {id(each): type(each).__new__(type(each)) for each in originals}
    for original in originals:
        state = vars(replicas[id(original)])
        state.update(vars(original), _is_replica=True)
        for name in _CONTAINERS:
            state[name] = state[name].copy()
        for kind, new in ("_parameters", tensors), ("_buffers", tensors), ("_modules", replicas):
            state[kind] = {
                name: None if member is None else new[id(member)]
                for name, member in state[kind].items()
            }
    return replicas[id(network)]  # type: ignore[return-value]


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
