"""Copies of a model whose gradients flow back to the original."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from cygrad import Tensor
from cygrad.nn._dispatch import global_hooks
from cygrad.nn.modules._compiled import CompiledModule, compiled_module
from cygrad.nn.modules.module import Module
from cygrad.nn.parallel._devices import DeviceLike, all_live
from cygrad.nn.parallel._functions import Broadcast
from cygrad.nn.parameter import is_lazy

__all__ = ["replicate"]

_M = TypeVar("_M", bound=Module)

# What a forward pass may change, and must not change for the other replicas.
_CONTAINERS = (*global_hooks, "_non_persistent_buffers_set")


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
    # `modules` yields the original in place of a compiled module.
    for each in (network, *(child for parent in originals for child in parent.children())):
        if isinstance(each, CompiledModule):
            twin = replicas[id(each._orig_mod)]
            replicas[id(each)] = compiled_module(twin, each._compiled_call._book)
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
