"""A module's state as a flat dict, and back."""

import warnings
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple

from cygrad import Tensor, no_grad
from cygrad._core.autograd.hooks import Hook, Hooks, RemovableHandle, add_hook
from cygrad.nn.modules._members import Members
from cygrad.nn.parameter import Parameter, is_lazy

_EXTRA = "_extra_state"


class _IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not (self.missing_keys or self.unexpected_keys):
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"


def _own_state(module: "Stateful") -> dict[str, Tensor]:
    return {
        name: tensor
        for name, tensor in (*module._parameters.items(), *module._buffers.items())
        if tensor is not None and name not in module._non_persistent_buffers_set
    }


def _load_tensor(module: "Stateful", name: str, own: Any, value: Any, assign: bool) -> str | None:
    """Load one tensor, or say why not."""
    if not isinstance(value, Tensor):
        return f"expected a Tensor, but the checkpoint has {type(value).__name__}"
    if is_lazy(value):
        return None if is_lazy(own) else "the checkpoint's tensor is uninitialized"
    if is_lazy(own):
        own.materialize(value.shape)
    if own.ndim == 0 and value.shape == (1,):
        value = value[0]
    if value.shape != own.shape:
        return f"the checkpoint has {value.shape}, and the model has {own.shape}"
    if not assign:
        if own.is_meta and not value.is_meta:
            warnings.warn(
                f"{name} is on the meta device, so copying the checkpoint's tensor into it does "
                "nothing. Pass assign=True to adopt the tensor, or call to_empty() first",
                stacklevel=2,
            )
        elif value.is_meta and not own.is_meta:
            return "the checkpoint's tensor is on the meta device, and has no data"
        own.copy_(value)
    elif isinstance(own, Parameter):
        value = value if isinstance(value, Parameter) else Parameter(value, False)
        setattr(module, name, value.requires_grad_(own.requires_grad))
    else:
        module._buffers[name] = value
    return None


class _Replacing:
    """A hook that may return another state dict."""

    def __init__(self, hook: Hook) -> None:
        self.hook = hook

    def __call__(self, *args: Any) -> Any:
        return self.hook(*args)


class _WithoutModule:
    def __init__(self, hook: Hook) -> None:
        self.hook = hook

    def __call__(self, module: Any, *args: Any) -> Any:
        return self.hook(*args)


class Stateful(Members):
    """The part of `Module` that saves and loads."""

    _version: int = 1
    _state_dict_pre_hooks: Hooks
    _state_dict_hooks: Hooks
    _load_state_dict_pre_hooks: Hooks
    _load_state_dict_post_hooks: Hooks

    def get_extra_state(self) -> Any:
        """Override this and `set_extra_state` to keep more than tensors in the state dict."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state()")

    def set_extra_state(self, state: Any) -> None:
        """Override this to take back what `get_extra_state` gave."""
        raise RuntimeError(f"{type(self).__name__} does not define set_extra_state()")

    def register_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, prefix, keep_vars)` before the state is collected."""
        return add_hook(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, metadata)` afterwards. It may edit the dict."""
        return add_hook(self._state_dict_hooks, hook)

    def register_load_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, ...)` with the arguments of `_load_from_state_dict`, before it."""
        return add_hook(self._load_state_dict_pre_hooks, hook)

    def register_load_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, incompatible_keys)` after loading. It may edit the two lists."""
        return add_hook(self._load_state_dict_post_hooks, hook)

    def _register_state_dict_hook(self, hook: Hook) -> RemovableHandle:
        return add_hook(self._state_dict_hooks, _Replacing(hook))

    def _register_load_state_dict_pre_hook(
        self, hook: Hook, with_module: bool = False
    ) -> RemovableHandle:
        hooks = self._load_state_dict_pre_hooks
        return add_hook(hooks, hook if with_module else _WithoutModule(hook))

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, tensor in _own_state(self).items():
            destination[prefix + name] = tensor if keep_vars or is_lazy(tensor) else tensor.detach()
        if type(self).get_extra_state is not Stateful.get_extra_state:
            destination[prefix + _EXTRA] = self.get_extra_state()

    def state_dict(
        self, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Parameters and persistent buffers by path. They share memory with the module's."""
        if destination is None:
            destination = OrderedDict()
            destination._metadata = OrderedDict()
        metadata = {"version": self._version}
        if hasattr(destination, "_metadata"):
            destination._metadata[prefix[:-1]] = metadata
        for hook in self._state_dict_pre_hooks.values():
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(
                    destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars
                )
        for hook in self._state_dict_hooks.values():
            if (replacement := hook(self, destination, prefix, metadata)) is not None:
                if not isinstance(hook, _Replacing):
                    raise RuntimeError("a state_dict post-hook must return None")
                destination = replacement
        return destination

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        reports = missing_keys, unexpected_keys, error_msgs
        for hook in self._load_state_dict_pre_hooks.values():
            hook(self, state_dict, prefix, local_metadata, strict, *reports)
        own: dict[str, Any] = _own_state(self)
        if type(self).set_extra_state is not Stateful.set_extra_state:
            own[_EXTRA] = None
        assign = local_metadata.get("assign_to_params_buffers", False)
        for name, tensor in own.items():
            key = prefix + name
            if key not in state_dict:
                if strict:
                    missing_keys.append(key)
            elif tensor is None:
                self.set_extra_state(state_dict[key])
            else:
                with no_grad():
                    problem = _load_tensor(self, name, tensor, state_dict[key], assign)
                if problem is not None:
                    kind = "size mismatch" if "the model has" in problem else "bad value"
                    error_msgs.append(f"{kind} for {key}: {problem}.")
        for key in state_dict if strict else ():
            if key.startswith(prefix):
                name, nested, _ = key.removeprefix(prefix).partition(".")
                if (self._modules.get(name) is None) if nested else (name not in own):
                    unexpected_keys.append(key)

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _IncompatibleKeys:
        """Copy a state into the module, or with `assign` adopt its tensors.

        With `strict`, the keys must be exactly those of `state_dict()`.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"Expected state_dict to be dict-like, got {type(state_dict)}.")
        keys = _IncompatibleKeys([], [])
        errors: list[str] = []
        versions = getattr(state_dict, "_metadata", None) or {}

        def load(module: Stateful, state: dict[str, Any], prefix: str) -> None:
            metadata = {**versions.get(prefix[:-1], {}), "assign_to_params_buffers": assign}
            module._load_from_state_dict(state, prefix, metadata, True, *keys, errors)
            by_child: dict[str, list[str]] = {}
            for key in state if module._modules else ():
                by_child.setdefault(key.removeprefix(prefix).partition(".")[0], []).append(key)
            for name, child in module._modules.items():
                if child is not None:
                    below, near = f"{prefix}{name}.", by_child.get(name.partition(".")[0], ())
                    load(child, {k: state[k] for k in near if k.startswith(below)}, below)
            for hook in module._load_state_dict_post_hooks.values():
                if hook(module, keys) is not None:
                    raise RuntimeError("a load_state_dict post-hook must return None")

        load(self, dict(state_dict), "")
        for word, names in (("Unexpected", keys.unexpected_keys), ("Missing", keys.missing_keys)):
            if strict and names:
                listed = ", ".join(f'"{name}"' for name in names)
                errors.insert(0, f"{word} key(s) in state_dict: {listed}.")
        if errors:
            heading = f"Error(s) in loading state_dict for {type(self).__name__}:"
            raise RuntimeError("\n\t".join([heading, *errors]))
        return keys
