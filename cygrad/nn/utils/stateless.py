"""Call a module as a function of its parameters and buffers."""

from collections.abc import Mapping, Sequence
from typing import Any

from cygrad import Tensor
from cygrad._core.transforms.substitutions import ABSENT, running
from cygrad.nn.modules.module import Module

__all__ = ["functional_call"]
__dir__ = __all__.copy


def _merged(dicts: Any) -> dict[str, Any]:
    if isinstance(dicts, Mapping):
        return dict(dicts)
    if not (isinstance(dicts, Sequence) and all(isinstance(each, Mapping) for each in dicts)):
        raise ValueError(f"expected a dict or a sequence of dicts, but got {type(dicts).__name__}")
    merged: dict[str, Any] = {}
    for each in dicts:
        if repeated := sorted(merged.keys() & each.keys()):
            raise ValueError(f"{repeated} appeared in multiple dictionaries")
        merged.update(each)
    return merged


def _members(module: Module) -> dict[str, Tensor]:
    members: dict[str, Tensor] = dict(module.named_parameters(remove_duplicate=False))
    members.update(module.named_buffers(remove_duplicate=False))
    return members


def _with_tied_names(values: dict[str, Any], members: dict[str, Tensor]) -> dict[str, Any]:
    by_member: dict[int, Any] = {}
    for name, value in values.items():
        if name in members and by_member.setdefault(id(members[name]), value) is not value:
            raise ValueError(
                f"functional_call got multiple values for '{name}' and a name that is tied to "
                "it; consider tie_weights=False"
            )
    tied = {name: by_member[id(each)] for name, each in members.items() if id(each) in by_member}
    return tied | values


def _holder(owner: Module, name: str) -> dict[str, Any]:
    """The dict in which a module keeps this attribute, or would."""
    if name in owner._modules:
        raise TypeError(f"attribute `{name}` is a module, not a tensor")
    registries = (owner._parameters, owner._buffers)
    return next((each for each in registries if name in each), vars(owner))


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call `module` with these tensors in place of its own, which come back afterwards.

    With `tie_weights`, a value serves every name of a shared tensor. With `strict`, the names
    must be exactly those of the module's parameters and buffers.
    """
    given = parameter_and_buffer_dicts
    values = _merged(given)
    members = _members(module) if tie_weights or strict else {}
    if tie_weights:
        values = _with_tied_names(values, members)
    if strict and values.keys() != members.keys():
        raise RuntimeError(
            f"Error(s) in reparametrizing for {type(module).__name__}: "
            f"Unexpected key(s): {sorted(values.keys() - members.keys())}. "
            f"Missing key(s): {sorted(members.keys() - values.keys())}."
        )
    args = () if args is None else args if isinstance(args, tuple) else (args,)
    outer = running.displaced
    swapped = []
    try:
        for path, value in values.items():
            if not isinstance(value, Tensor | None):
                raise TypeError(f"`{path}` is a {type(value).__name__}, not a Tensor")
            prefix, _, name = path.rpartition(".")
            holder = _holder(module.get_submodule(prefix), name)
            swapped.append((path, holder, name, holder.get(name, ABSENT)))
            holder[name] = value
        running.displaced = (*outer, *[each[1:] for each in swapped])
        return module(*args, **(kwargs or {}))
    finally:
        running.displaced = outer
        for path, holder, name, original in reversed(swapped):
            used = holder.pop(name, None) if original is ABSENT else holder.get(name)
            if original is not ABSENT:
                holder[name] = original
            # A buffer that the module rebinds reaches the caller, as one that it writes does.
            if used is not values[path] and isinstance(given, dict) and path in given:
                given[path] = used
