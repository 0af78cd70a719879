"""The base of all optimisers: parameter groups, state, hooks and frozen elements."""

import copy
import functools
import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from threading import get_ident
from typing import Any, ClassVar, TypeAlias

import cygrad
from cygrad import Tensor
from cygrad._core.autograd.hooks import Hook, Hooks, RemovableHandle, add_hook
from cygrad._core.dispatch.watch import is_watched
from cygrad._core.registry import ops
from cygrad._ops.precision import is_half
from cygrad.optim._fused import frozen_among, zero_grads
from cygrad.optim._operands import write

__all__ = [
    "Optimizer",
    "register_optimizer_step_post_hook",
    "register_optimizer_step_pre_hook",
    "required",
]

Group: TypeAlias = dict[str, Any]
State: TypeAlias = dict[str, Any]
Closure: TypeAlias = Callable[[], Any]
ParamsT: TypeAlias = Iterable[Tensor] | Iterable[Group] | Iterable[tuple[str, Tensor]]

_FEW_GROUPS = 32

_before_any_step: Hooks = OrderedDict()
_after_any_step: Hooks = OrderedDict()


class _Required:
    def __repr__(self) -> str:
        return "<required parameter>"


required = _Required()  # As a default, it makes each group give the option itself.


def register_optimizer_step_pre_hook(hook: Hook) -> RemovableHandle:
    """`Optimizer.register_step_pre_hook` for all optimisers."""
    return add_hook(_before_any_step, hook)


def register_optimizer_step_post_hook(hook: Hook) -> RemovableHandle:
    """`Optimizer.register_step_post_hook` for all optimisers."""
    return add_hook(_after_any_step, hook)


def _state_dtype(param: Tensor) -> cygrad.dtype:
    """16 bits hold no slow running mean, and float16 no square of a small gradient."""
    return cygrad.float32 if is_half(param) else param.dtype


def _in_profile(optimizer: "Optimizer", method: str) -> Any:
    name = f"Optimizer.{method}#{type(optimizer).__name__}.{method}"
    return cygrad.profiler.record_function(name)


def _supervised(step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(step)
    def supervised(self: "Optimizer", /, *args: Any, **kwargs: Any) -> Any:
        thread = get_ident()
        if self._stepping_thread == thread:  # A subclass has called `super().step()`.
            return step(self, *args, **kwargs)
        self._stepping_thread, self._has_stepped = thread, True
        try:
            if is_watched():
                with _in_profile(self, "step"):
                    return _step_with_hooks(step, (self, *args), kwargs)
            hooked = self._hooks or _before_any_step or _after_any_step
            if hooked or frozen_among(self.param_groups):
                return _step_with_hooks(step, (self, *args), kwargs)
            return step(self, *args, **kwargs)
        finally:
            self._stepping_thread = None

    return supervised


def _step_with_hooks(step: Callable[..., Any], args: tuple[Any, ...], kwargs: Any) -> Any:
    optimizer = args[0]
    for hook in (*_before_any_step.values(), *optimizer._hooks_of("before step")):
        changed = hook(optimizer, args, kwargs)
        if changed is not None:
            if not (isinstance(changed, tuple) and len(changed) == 2):
                raise RuntimeError(
                    f"a step pre-hook must return None or (args, kwargs), but got {changed!r}"
                )
            args, kwargs = changed
    result = _step_around_frozen(step, args, kwargs)
    for hook in (*optimizer._hooks_of("after step"), *_after_any_step.values()):
        hook(optimizer, args, kwargs)
    return result


def _step_around_frozen(step: Callable[..., Any], args: tuple[Any, ...], kwargs: Any) -> Any:
    frozen = frozen_among(args[0].param_groups)
    if not frozen:
        return step(*args, **kwargs)
    from cygrad.nn._frozen import watch_gradient  # noqa: PLC0415

    held, where = [], ops.where  # Loaded now, since putting back must not fail.
    for param in frozen:
        watch_gradient(param)  # A plain tensor that was copied has only its mask.
        held.append((param, vars(param)["_frozen"].to(param.device), param.detach().clone()))

    def put_back() -> None:
        for param, mask, before in held:
            write(param.data, where, mask, before, param.data)

    def after_putting_back(closure: Closure) -> Closure:
        # A line search evaluates the model between its own moves.
        def evaluate() -> Any:
            put_back()
            return closure()

        return evaluate

    if callable(kwargs.get("closure")):
        kwargs = {**kwargs, "closure": after_putting_back(kwargs["closure"])}
    elif len(args) == 2 and callable(args[1]) and _takes_closure(step):
        args = (args[0], after_putting_back(args[1]))
    try:
        return step(*args, **kwargs)
    finally:
        put_back()


def _takes_closure(step: Callable[..., Any]) -> bool:
    import inspect  # noqa: PLC0415

    return list(inspect.signature(step).parameters)[1:2] == ["closure"]


class Optimizer:
    """Updates parameters from their gradients. A subclass defines `step`.

    `params` holds tensors, (name, tensor) pairs, or dicts with "params" and options of their own.
    `defaults` gives the options that a group leaves out.
    """

    # Entries of the state that keep their dtype, and stay on the host, when they are loaded.
    _counters: ClassVar[tuple[str, ...]] = ("step",)
    # These have defaults here because wrappers often skip `__init__`.
    _hooks: dict[str, Hooks] | None = None
    _stepping_thread: int | None = None
    _has_stepped = False
    # The list of groups, how many of them are indexed, and the ids of their parameters.
    _index: tuple[list[Group] | None, int, set[int]] = (None, 0, set())

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError(
                "params argument given to the optimizer should be an iterable of Tensors or "
                "dicts, but got a single tensor"
            )
        self.defaults = defaults
        self.state: defaultdict[Any, State] = defaultdict(dict)
        self.param_groups: list[Group] = []
        given: list[Any] = list(params)
        if not given:
            raise ValueError("optimizer got an empty parameter list")
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A step may also come from a mixin that is no optimiser.
        owner = next(base for base in cls.__mro__ if "step" in vars(base))
        if owner is cls or not issubclass(owner, Optimizer):
            cls.step = _supervised(cls.step)  # type: ignore[method-assign]

    def step(self, closure: Closure | None = None) -> Any:
        """Update the parameters once. `closure` computes the loss and its gradients afresh."""
        raise NotImplementedError(f"{type(self).__name__} does not define step()")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradients, or zero them. One that has history is replaced, not overwritten."""
        if is_watched():
            with _in_profile(self, "zero_grad"):
                return zero_grads(self.param_groups, set_to_none)
        return zero_grads(self.param_groups, set_to_none)

    def add_param_group(self, param_group: Group) -> None:
        """Start optimising `param_group["params"]`, with the options beside it."""
        if not isinstance(param_group, dict):
            raise TypeError(f"param_group must be a dict, but got {type(param_group).__name__}")
        params, names = _read_params(param_group["params"])
        if self.param_groups and bool(names) != ("param_names" in self.param_groups[0]) and params:
            raise ValueError("all optimizer param groups should be with/without names")
        for option, default in self.defaults.items():
            if default is required and option not in param_group:
                raise ValueError(f"parameter group didn't specify the required option {option}")
        if len(set(params)) < len(params):
            warnings.warn(
                "optimizer contains a parameter group with duplicate parameters", stacklevel=3
            )
        if self._holds_any(params):
            raise ValueError("some parameters appear in more than one parameter group")
        param_group["params"] = params
        if names:
            param_group["param_names"] = names
        for option, default in self.defaults.items():
            param_group.setdefault(option, default)
        self.param_groups.append(param_group)

    def _holds_any(self, params: list[Tensor]) -> bool:
        groups, (indexed, count, known) = self.param_groups, self._index
        # Users edit groups by hand, so the index only spares a search where there are many.
        if len(groups) > _FEW_GROUPS:
            if indexed is not groups or count != len(groups) - 1:
                count, known = 0, set()
            known.update(id(each) for group in groups[count:] for each in group["params"])
            self._index = groups, len(groups), known
            if known.isdisjoint(map(id, params)):
                return False
        given = set(params)
        return any(not given.isdisjoint(group["params"]) for group in groups)

    def state_dict(self) -> dict[str, Any]:
        """The state and the groups, with numbers in place of parameters. Nothing is copied."""
        for hook in self._hooks_of("before state_dict"):
            hook(self)
        numbers: dict[Tensor, int] = {}
        groups, position = [], 0
        for group in self.param_groups:
            listed = enumerate(group["params"], position)
            options = {key: value for key, value in group.items() if key != "params"}
            groups.append({**options, "params": [numbers.setdefault(p, n) for n, p in listed]})
            position += len(group["params"])
        state = {numbers[k] if isinstance(k, Tensor) else k: v for k, v in self.state.items()}
        return self._through("after state_dict", {"state": state, "param_groups": groups})

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take a copy of what `state_dict()` gave, in the dtypes and on the devices of a step."""
        state_dict = self._through("before load", dict(state_dict))
        groups = copy.deepcopy(state_dict["param_groups"])
        if len(groups) != len(self.param_groups):
            raise ValueError("loaded state dict has a different number of parameter groups")
        params: dict[Any, Tensor] = {}
        for loaded, group in zip(groups, self.param_groups, strict=True):
            if len(loaded["params"]) != len(group["params"]):
                raise ValueError(
                    "loaded state dict contains a parameter group that doesn't match the size of "
                    "optimizer's group"
                )
            params.update(zip(loaded["params"], group["params"], strict=True))
            loaded["params"] = group["params"]
            for option in (*self.defaults, "param_names"):
                if option in group:
                    loaded.setdefault(option, group[option])
        state: defaultdict[Any, State] = defaultdict(dict)
        for key, value in state_dict["state"].items():
            if key in params:
                state[params[key]] = self._fitted(value, params[key])
            else:
                state[key] = copy.deepcopy(value)
        self.__setstate__({"state": state, "param_groups": groups})
        for hook in self._hooks_of("after load"):
            hook(self)

    def _fitted(self, value: Any, param: Tensor, key: Any = None) -> Any:
        if isinstance(value, Tensor):
            if key in self._counters:
                return value.detach().to("cpu", copy=True)
            inexact = value.is_floating_point() and param.is_floating_point()
            dtype = _state_dtype(param) if inexact else value.dtype
            if value._is_sparse() and not param._is_sparse():  # PyTorch's momentum may be.
                value = value.to_dense()
            if value.shape == param.shape:  # A step is fastest when the layouts agree too.
                return cygrad.empty_like(param.detach(), dtype=dtype).copy_(value.detach())
            return value.detach().to(param.device, dtype, copy=True)
        if isinstance(value, dict):
            return {name: self._fitted(each, param, name) for name, each in value.items()}
        if type(value) in (list, tuple):
            return type(value)(self._fitted(each, param) for each in value)
        return value

    def register_step_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step; it may return the last two."""
        return self._register("before step", hook)

    def register_step_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step."""
        return self._register("after step", hook)

    def register_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` before `state_dict`."""
        return self._register("before state_dict", hook, prepend)

    def register_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` after `state_dict`; it may return another."""
        return self._register("after state_dict", hook, prepend)

    def register_load_state_dict_pre_hook(
        self, hook: Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` before loading; it may return another."""
        return self._register("before load", hook, prepend)

    def register_load_state_dict_post_hook(
        self, hook: Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer)` after loading."""
        return self._register("after load", hook, prepend)

    def _register(self, event: str, hook: Hook, prepend: bool = False) -> RemovableHandle:
        self._hooks = self._hooks or {}
        hooks = self._hooks.setdefault(event, OrderedDict())
        handle = add_hook(hooks, hook)
        hooks.move_to_end(handle.id, last=not prepend)
        return handle

    def _hooks_of(self, event: str) -> list[Hook]:
        return list(self._hooks[event].values()) if self._hooks and event in self._hooks else []

    def _through(self, event: str, state_dict: dict[str, Any]) -> dict[str, Any]:
        for hook in self._hooks_of(event):
            changed = hook(self, state_dict)
            state_dict = state_dict if changed is None else changed
        return state_dict

    def __getstate__(self) -> dict[str, Any]:
        return {"defaults": self.defaults, "state": self.state, "param_groups": self.param_groups}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines += [""] * (number > 0) + [f"Parameter Group {number}"]
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])


def _read_params(given: Any) -> tuple[list[Tensor], list[str]]:
    if isinstance(given, (set, frozenset)):
        raise TypeError(
            "optimizer parameters need to be organized in ordered collections, because the order "
            "of a set changes between runs; use a list"
        )
    entries = [given] if isinstance(given, Tensor) else list(given)
    names = [entry[0] for entry in entries if isinstance(entry, tuple)]
    params = [entry[1] if isinstance(entry, tuple) else entry for entry in entries]
    if names and len(names) != len(params):
        raise ValueError("all optimizer params should be with/without names")
    for param in params:
        if not isinstance(param, Tensor):
            raise TypeError(
                f"optimizer can only optimize Tensors, but one of the params is "
                f"{type(param).__name__}"
            )
        if not (param.is_leaf or param.retains_grad):
            raise ValueError("can't optimize a non-leaf Tensor")
    return params, names
