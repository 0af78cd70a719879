"""Whole modules keep some attributes differently in PyTorch. A file holds them in its way."""

from collections import OrderedDict
from typing import Any

from cygrad import nn
from cygrad._core.autograd.hooks import RemovableHandle
from cygrad.nn.modules._hooks import _WithOptions
from cygrad.nn.modules.conv import _ConvNd
from cygrad.nn.utils._weight_norms import (
    _OlderPowerIteration,
    _SpectralNormHook,
    _WeightNormHook,
)

State = dict[str, Any]

# PyTorch lists the numbers of the hooks that have an option, in a dict beside the hooks.
_HOOK_OPTIONS = {
    "_forward_pre_hooks_with_kwargs": ("_forward_pre_hooks", "with_kwargs"),
    "_forward_hooks_with_kwargs": ("_forward_hooks", "with_kwargs"),
    "_forward_hooks_always_called": ("_forward_hooks", "always_call"),
}
_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_hooks")
_ZERO_PADS = (nn.ZeroPad1d, nn.ZeroPad2d, nn.ZeroPad3d)
_ONLY_THEIRS = (
    "_reversed_padding_repeated_twice", "_flat_weights", "_flat_weights_names", "_flat_weight_refs",
    "_all_weights",
)  # fmt: skip
TRANSLATED = (nn.Module, _WeightNormHook, _SpectralNormHook)


class WrappedHook:
    """Stands for PyTorch's wrapper of a hook that runs before `load_state_dict`."""

    hook: Any
    with_module: bool

    def __call__(self, module: nn.Module, *args: Any) -> Any:
        return self.hook(module, *args) if self.with_module else self.hook(*args)


class VersionHook:
    """Stands for PyTorch's hooks that note and check the version of a spectral norm."""


class LongerHandle(RemovableHandle):
    """Stands for PyTorch's handle, which also saves the dicts of the hook's options."""

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state[:2])
        self.__class__ = RemovableHandle  # type: ignore[assignment]


STAND_INS = {
    ("torch.utils.hooks", "RemovableHandle"): LongerHandle,
    ("torch.nn.modules.module", "_WrappedHook"): WrappedHook,
    ("torch.nn.utils.spectral_norm", "SpectralNormStateDictHook"): VersionHook,
    ("torch.nn.utils.spectral_norm", "SpectralNormLoadStateDictPreHook"): VersionHook,
}


def hooks_with_options(value: Any) -> list[Any]:
    """The dicts of a module whose hooks a file must hold bare."""
    dicts = [vars(value).get(name, {}) for name in _HOOKS]
    return [each for each in dicts if any(type(hook) is _WithOptions for hook in each.values())]


def bare(hooks: Any) -> list[tuple[int, Any]]:
    return [(key, each.hook if type(each) is _WithOptions else each) for key, each in hooks.items()]


def as_theirs(value: Any, state: State) -> State:
    if isinstance(value, _WeightNormHook):
        return {"name": value.name, "dim": -1 if value.option is None else value.option}
    if isinstance(value, _SpectralNormHook):
        steps, dim, eps = value.option.steps, value.option.dim, value.option.eps
        return {"name": value.name, "n_power_iterations": steps, "dim": dim, "eps": eps}
    if "_modules" not in state:  # The class has a state of its own design.
        return state
    added = _derived(value)
    for name, (hooks, option) in _HOOK_OPTIONS.items():
        chosen = [key for key, each in state.get(hooks, {}).items() if getattr(each, option, False)]
        added[name] = OrderedDict.fromkeys(chosen, True)
    backward = state.get("_backward_hooks", {}).values()
    kinds = {not getattr(each, "on_last_node", False) for each in backward}
    if len(kinds) > 1:
        raise ValueError("cannot save a module that has both full and older backward hooks")
    return added | {"_is_full_backward_hook": kinds.pop() if kinds else None} | state


def _derived(module: Any) -> State:
    """What PyTorch works out once and stores, and cygrad does not."""
    if isinstance(module, _ConvNd):
        given: Any = module.padding  # A program may have set it to one number.
        count = len(module.kernel_size)
        sides = [(each, each) for each in ([given] * count if isinstance(given, int) else given)]
        if isinstance(given, str):
            sizes = zip(module.kernel_size, module.dilation, strict=True)
            totals = [(size - 1) * gap * (module.padding == "same") for size, gap in sizes]
            sides = [(total // 2, total - total // 2) for total in totals]
        padding = [each for pair in reversed(sides) for each in pair]
        return {"transposed": module.transposed, "_reversed_padding_repeated_twice": padding}
    if isinstance(module, nn.RNNBase):
        kinds = ["weight_ih", "weight_hh", *["bias_ih", "bias_hh"] * bool(module.bias)]
        kinds += ["weight_hr"] * bool(module.proj_size)
        layers = [[kind + suffix for kind in kinds] for suffix in module._suffixes]
        names = [name for layer in layers for name in layer]
        weights = [getattr(module, name, None) for name in names]
        return {"_all_weights": layers, "_flat_weights_names": names, "_flat_weights": weights}
    if isinstance(module, nn.TransformerEncoderLayer):
        return {"activation_relu_or_gelu": 0}  # This only rules out a faster path.
    if isinstance(module, nn.ReLU6):
        return {"min_val": 0.0, "max_val": 6.0}
    return {"value": 0.0} if isinstance(module, _ZERO_PADS) else {}


def make_ours(value: Any) -> None:
    """Undo `as_theirs`, on what either library has saved."""
    state = vars(value)
    if isinstance(value, _WeightNormHook) and "dim" in state:
        value.option = state.pop("dim")
    elif isinstance(value, _SpectralNormHook) and "dim" in state:
        value.option = _OlderPowerIteration(*map(state.pop, ("n_power_iterations", "dim", "eps")))
    elif isinstance(value, nn.Module) and "_modules" in state:
        _restore_hooks(state)
        if isinstance(value, nn.RNNBase) and "_suffixes" not in state:
            suffixes = [names[0].removeprefix("weight_ih") for names in state["_all_weights"]]
            state.update(_mode=value.mode, _suffixes=suffixes)
        elif isinstance(value, nn.RNNCell):
            state.setdefault("_mode", "RNN_RELU" if value.nonlinearity == "relu" else "RNN_TANH")
        if isinstance(value, (_ConvNd, nn.RNNBase)):
            for name in _ONLY_THEIRS:
                state.pop(name, None)


def _restore_hooks(state: State) -> None:
    for name, default in vars(nn.Module()).items():  # An older PyTorch had fewer.
        state.setdefault(name, default)
    chosen = [
        (state[hooks], option, state.pop(name, ()))
        for name, (hooks, option) in _HOOK_OPTIONS.items()
    ]
    if state.pop("_is_full_backward_hook", None) is False:
        chosen.append((state["_backward_hooks"], "on_last_node", list(state["_backward_hooks"])))
    for hooks, option, keys in chosen:
        for key in hooks.keys() & keys:
            hook: Any = hooks[key] if type(hooks[key]) is _WithOptions else _WithOptions(hooks[key])
            hooks[key] = hook._replace(**{option: True})
    for hooks in state["_state_dict_hooks"], state["_load_state_dict_pre_hooks"]:
        for key, hook in list(hooks.items()):
            inner = hook.hook if type(hook) is WrappedHook else hook
            if type(inner) is VersionHook:
                del hooks[key]
            elif type(hook) is WrappedHook and hook.with_module:
                hooks[key] = inner
