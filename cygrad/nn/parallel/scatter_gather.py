"""Cutting nested arguments into parts of a batch, and joining nested results."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from cygrad import Size, Tensor
from cygrad._core import trees
from cygrad.nn.parallel._devices import DeviceLike, all_live
from cygrad.nn.parallel._functions import Gather, Scatter
from cygrad.nn.utils.rnn import PackedSequence

__all__ = ["gather", "scatter", "scatter_kwargs"]

_PACKED = "a PackedSequence has no batch dim to {}: pack and unpack inside the module"


def _holds_packed(tree: Any) -> bool:
    if isinstance(tree, dict):
        return any(map(_holds_packed, tree.values()))
    return isinstance(tree, PackedSequence) or (
        isinstance(tree, tuple | list) and any(map(_holds_packed, tree))
    )


def scatter(inputs: Any, target_gpus: Sequence[DeviceLike], dim: int = 0) -> Any:
    """`inputs` once for each device, with every tensor replaced by that device's part of it.

    Tensors are found in tuples, lists and dicts, and other objects are shared. A small batch gives
    fewer parts than there are devices.
    """
    devices = all_live(target_gpus)
    if isinstance(inputs, Tensor):
        return Scatter.apply(devices, None, dim, inputs)
    if _holds_packed(inputs):
        raise TypeError(_PACKED.format("cut"))
    leaves = trees.leaves(inputs)
    # By identity, so that a module still sees `query is key`.
    tensors = {id(each): each for each in leaves if isinstance(each, Tensor)}
    parts = {key: Scatter.apply(devices, None, dim, each) for key, each in tensors.items()}
    counts = {len(each) for each in parts.values()} or {len(devices)}
    if len(counts) > 1:
        raise RuntimeError(
            f"tensors with lengths {[each.shape[dim] for each in tensors.values()]} in dim {dim} "
            f"do not give the same number of parts for {len(devices)} devices"
        )
    return [
        trees.rebuild(inputs, [parts[id(x)][i] if id(x) in parts else x for x in leaves])
        for i in range(counts.pop())
    ]


def scatter_kwargs(
    inputs: tuple[Any, ...],
    kwargs: dict[str, Any] | None,
    target_gpus: Sequence[DeviceLike],
    dim: int = 0,
) -> tuple[tuple[Any, ...], tuple[dict[str, Any], ...]]:
    """`scatter` for a call: the positional arguments of each part, and the keywords of each."""
    if not inputs and not kwargs:
        return (), ()
    calls = scatter((inputs or (), kwargs or {}), target_gpus, dim)
    return tuple(args for args, _ in calls), tuple(keywords for _, keywords in calls)


def gather(outputs: Sequence[Any], target_device: DeviceLike, dim: int = 0) -> Any:
    """Join the results of the replicas into one of the same form, on `target_device`.

    They may nest tensors, None and strings in tuples, lists, dicts and dataclasses.
    """
    outputs = list(outputs)
    if not outputs:
        raise ValueError("there are no outputs to gather")
    first = outputs[0]
    if all(isinstance(each, Tensor) for each in outputs):
        return Gather.apply(target_device, dim, *outputs)
    _require_alike("types", [type(each) for each in outputs])
    if first is None or isinstance(first, str):
        _require_alike("values", outputs)
        return first
    if isinstance(first, PackedSequence):
        raise TypeError(_PACKED.format("join"))
    if isinstance(first, Mapping):
        _require_alike("keys", [set(each) for each in outputs])
        values = {key: gather([each[key] for each in outputs], target_device, dim) for key in first}
        return _mapping_like(first, values)
    if dataclasses.is_dataclass(type(first)):
        joined = copy.copy(first)  # Its constructor would run `__post_init__` a second time.
        for field in dataclasses.fields(first):
            value = gather([getattr(each, field.name) for each in outputs], target_device, dim)
            object.__setattr__(joined, field.name, value)
        return joined
    if isinstance(first, tuple | list) and not isinstance(first, Size):
        _require_alike("lengths", [len(each) for each in outputs])
        items = [gather(each, target_device, dim) for each in zip(*outputs, strict=True)]
        return first._make(items) if hasattr(first, "_make") else type(first)(items)
    raise TypeError(f"cannot gather outputs of type {type(first).__name__}: return a tensor")


def _require_alike(what: str, found: list[Any]) -> None:
    if any(each != found[0] for each in found):
        raise ValueError(f"the outputs to gather have different {what}: {found}")


def _mapping_like(model: Any, values: dict[Any, Any]) -> Any:
    if not isinstance(model, dict):
        return type(model)(values)
    made = copy.copy(model)
    for key, value in values.items():  # A subclass may mirror its items as attributes.
        made[key] = value
    return made
