"""Averages of a model's weights: stochastic weight averaging (Izmailov et al., 2018), and EMA."""

import contextlib
import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import cygrad
from cygrad import Tensor, nn
from cygrad._ops.precision import is_half
from cygrad.optim.lr_scheduler._base import LRScheduler, per_group
from cygrad.optim.lr_scheduler._cyclic import curve_named
from cygrad.optim.optimizer import Group, Optimizer, _state_dtype

__all__ = [
    "SWALR", "AveragedModel", "get_ema_avg_fn", "get_ema_multi_avg_fn", "get_swa_avg_fn",
    "get_swa_multi_avg_fn", "update_bn",
]  # fmt: skip
__dir__ = __all__.copy

# (average, newest, how many are in the average): the new average, or for lists, written in place.
Average = Callable[[Tensor, Tensor, Any], Tensor]
MultiAverage = Callable[[Sequence[Tensor], Sequence[Tensor], Any], None]


def _towards(average: Tensor, newest: Tensor, share: float) -> Tensor:
    is_inexact = average.is_floating_point() or average.is_complex()
    wide = _state_dtype(average) if is_inexact else cygrad.float64
    mixed = average.to(wide).lerp(newest.to(wide), share).to(average.dtype)
    # A constant stays what it is, be it an index or the infinity of a mask.
    return cygrad.where(average == newest, average, mixed)


def get_swa_avg_fn() -> Average:
    """The plain mean."""
    return lambda average, newest, count: _towards(average, newest, 1 / (float(count) + 1))


def get_ema_avg_fn(decay: float = 0.999) -> Average:
    """A mean in which each older model counts `decay` times as much as the next."""
    if not 0 <= decay <= 1:
        raise ValueError(f"decay must be between 0 and 1, but is {decay}")
    return lambda average, newest, count: _towards(average, newest, 1 - decay)


def _for_lists(function: Average, moves_count: bool = False) -> MultiAverage:
    @cygrad.no_grad()
    def update(averages: Sequence[Tensor], newest: Sequence[Tensor], count: Any) -> None:
        for average, value in zip(averages, newest, strict=True):
            there = count.to(average.device) if moves_count else count
            average.copy_(function(average, value, there))

    return update


def get_swa_multi_avg_fn() -> MultiAverage:
    """`get_swa_avg_fn` for lists."""
    return _for_lists(get_swa_avg_fn())


def get_ema_multi_avg_fn(decay: float = 0.999) -> MultiAverage:
    """`get_ema_avg_fn` for lists."""
    return _for_lists(get_ema_avg_fn(decay))


class AveragedModel(nn.Module):
    """A copy of `model` that averages its parameters, and with `use_buffers` its buffers too."""

    n_averaged: Tensor

    def __init__(
        self,
        model: nn.Module,
        device: Any = None,
        avg_fn: Average | None = None,
        multi_avg_fn: MultiAverage | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise AssertionError("give only one of avg_fn and multi_avg_fn")
        self.module = copy.deepcopy(model)
        if device is not None:
            self.module.to(device)
        self.register_buffer("n_averaged", cygrad.tensor(0, device=device))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers
        self._unrounded: dict[int, Tensor] = {}  # Averages of halves in float32, by position.

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    @cygrad.no_grad()
    def update_parameters(self, model: nn.Module) -> None:
        """Add `model` as it is now to the average."""
        averaged: list[Any] = list(zip(self.module.parameters(), model.parameters(), strict=True))
        copied = list(zip(self.module.buffers(), model.buffers(), strict=True))
        if self.use_buffers:
            averaged, copied = averaged + copied, []
        if self.n_averaged == 0:
            averaged, copied = [], averaged + copied
        for own, new in copied:
            own.copy_(new)
        if averaged:
            single = self.avg_fn and _for_lists(self.avg_fn, moves_count=True)
            update = self.multi_avg_fn or single or get_swa_multi_avg_fn()
            averages = [self._precise(number, own) for number, (own, _) in enumerate(averaged)]
            newest = [new.detach().to(a) for a, (_, new) in zip(averages, averaged, strict=True)]
            update(averages, newest, self.n_averaged)
            for average, (own, _) in zip(averages, averaged, strict=True):
                if own.dtype is not average.dtype:
                    own.copy_(average)
        self.n_averaged += 1

    def _precise(self, number: int, own: Tensor) -> Tensor:
        """What to average in. 16 bits would round each model's small share away."""
        if not is_half(own):
            return own.detach()
        precise, kept = own.float(), self._unrounded.get(number)
        if kept is not None and kept.shape == own.shape:
            kept = kept.to(own.device)
            is_current = kept.to(own.dtype) == own  # Or it was written since.
            precise = cygrad.where(is_current, kept, precise)
        self._unrounded[number] = precise
        return precise


@cygrad.no_grad()
def update_bn(loader: Iterable[Any], model: nn.Module, device: Any = None) -> None:
    """Measure the batch norms' statistics afresh, in one pass over `loader`.

    If the pass fails, they stay as they were.
    """
    kind = nn.modules.batchnorm._BatchNorm
    momenta = {layer: layer.momentum for layer in model.modules() if isinstance(layer, kind)}
    if not momenta:
        return
    modes = {module: module.training for module in model.modules()}
    old = [(each, each.clone()) for layer in momenta for each in layer.buffers(recurse=False)]
    is_empty = True
    try:
        with contextlib.ExitStack() as hooks:
            for layer in momenta:
                layer.reset_running_stats()
                layer.momentum = None
                if layer.running_mean is not None and is_half(layer.running_mean):
                    layer.momentum = 1.0
                    hooks.enter_context(layer.register_forward_hook(_mean_in_float32()))
            model.train()
            for batch in loader:
                inputs, is_empty = batch[0] if isinstance(batch, (list, tuple)) else batch, False
                model(inputs if device is None else inputs.to(device))
        if is_empty:
            raise ValueError("update_bn needs at least one batch, but the loader gave none")
    except BaseException:
        for buffer, values in old:
            buffer.copy_(values)
        raise
    finally:
        for layer, momentum in momenta.items():
            layer.momentum = momentum
        model.train(modes[model])
        for module, mode in modes.items():
            module.training = mode


def _mean_in_float32() -> Callable[..., None]:
    """A hook for a layer whose statistics are those of its last batch, to make them the mean."""
    means: dict[str, Tensor] = {}

    def hook(layer: Any, *_: Any) -> None:
        for name in ("running_mean", "running_var"):
            last = getattr(layer, name).float()
            means[name] = means.get(name, last).lerp(last, 1 / int(layer.num_batches_tracked))
            getattr(layer, name).copy_(means[name])

    return hook


class SWALR(LRScheduler):
    """Moves the rate to `swa_lr` over `anneal_epochs`, and keeps it there."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        curve_named(anneal_strategy)
        if not isinstance(anneal_epochs, int) or anneal_epochs < 0:
            raise ValueError(f"anneal_epochs must be an integer from 0 up, but is {anneal_epochs}")
        targets = per_group("swa_lr", swa_lr, optimizer)
        for group, target in zip(optimizer.param_groups, targets, strict=True):
            group["swa_lr"] = target
        self._anneal_strategy, self.anneal_epochs = anneal_strategy, anneal_epochs
        super().__init__(optimizer, last_epoch)
        self._step_count = self.last_epoch + 1  # Resuming goes on with the annealing.

    def _take_in(self, groups: list[Group]) -> None:
        self._require(groups, "swa_lr")
        super()._take_in(groups)

    def get_lr(self) -> list[Any]:
        curve, step = curve_named(self._anneal_strategy), self._step_count - 1
        if step >= self.anneal_epochs:
            remaining = 0.0
        else:
            before = curve(1, 0, max(step - 1, 0) / self.anneal_epochs)
            remaining = curve(1, 0, step / self.anneal_epochs) / before
        groups = self.optimizer.param_groups
        return [each["swa_lr"] + (each["lr"] - each["swa_lr"]) * remaining for each in groups]
