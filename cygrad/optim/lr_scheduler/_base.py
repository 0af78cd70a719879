"""What all schedules share."""

import copy
import warnings
from typing import Any

from cygrad import Tensor
from cygrad.optim.optimizer import Group, Optimizer


def check_optimizer(optimizer: object) -> None:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"{type(optimizer).__name__} is not an Optimizer")


def per_group(name: str, value: Any, optimizer: Optimizer) -> list[Any]:
    """One value for each parameter group, from a list of them or from one for all."""
    check_optimizer(optimizer)
    count = len(optimizer.param_groups)
    if not isinstance(value, (list, tuple)):
        return [value] * count
    if len(value) != count:
        raise ValueError(
            f"{name} must have one value for each of the {count} parameter groups, "
            f"but has {len(value)}"
        )
    return list(value)


def copied(rate: Any) -> Any:
    return rate.clone() if isinstance(rate, Tensor) else rate


def set_rate(group: Group, rate: Any) -> None:
    """A rate that is a tensor stays that tensor."""
    if isinstance(group["lr"], Tensor):
        group["lr"].fill_(float(rate))
    else:
        group["lr"] = rate


def state_of_function(function: Any) -> dict[str, Any] | None:
    """The attributes of a callable object. Plain functions have nothing that can be saved."""
    is_routine = function is None or hasattr(function, "__name__")
    return None if is_routine else dict(getattr(function, "__dict__", {}))


def restore_function(function: Any, state: dict[str, Any] | None) -> None:
    if state and function is not None:
        vars(function).update(state)


class LRScheduler:
    """Sets an optimiser's learning rates at each `step()`. A subclass defines `get_lr`.

    `last_epoch` counts the steps so far, and `base_lrs` holds each group's rate at the start.
    """

    _is_initial = False  # True in the step that the constructor takes.
    _get_lr_called_within_step = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        check_optimizer(optimizer)
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", copied(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(
                    f"param 'initial_lr' is not specified in param_groups[{number}]; load the "
                    "optimizer's state before resuming with last_epoch"
                )
        self.optimizer = optimizer
        self.base_lrs = [copied(group["initial_lr"]) for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        try:
            self.step()
        finally:
            self._is_initial = False

    def get_lr(self) -> list[Any]:
        """The rates for `last_epoch`, which `step` has just advanced."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_lr()")

    def get_last_lr(self) -> list[Any]:
        """The rate that each group was last given."""
        return self._last_lr

    def step(self, epoch: Any = None) -> None:
        """Advance by one, or jump to `epoch`. Call it after the optimiser's own step."""
        if self._step_count == 1 and not self.optimizer._has_stepped:
            warnings.warn(
                "Detected call of `lr_scheduler.step()` before `optimizer.step()`, which skips "
                "the first learning rate of the schedule",
                stacklevel=2,
            )
        self._step_count += 1
        self._go_to(epoch)

    def _go_to(self, epoch: Any) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._get_lr_called_within_step = True
        try:
            self._set_rates(self.get_lr() if epoch is None else self._get_closed_form_lr())
        finally:
            self._get_lr_called_within_step = False

    def _get_closed_form_lr(self) -> list[Any]:
        """The rates from `base_lrs` alone, where `get_lr` builds on the current ones."""
        return self.get_lr()

    def _rates(self) -> list[Any]:
        return [copied(group["lr"]) for group in self.optimizer.param_groups]

    def _set_rates(self, rates: list[Any]) -> None:
        # Groups that were added after the schedule began are left alone.
        for group, rate in zip(self.optimizer.param_groups, rates, strict=False):
            set_rate(group, rate)
        self._last_lr = self._rates()

    def state_dict(self) -> dict[str, Any]:
        """Every attribute but the optimiser."""
        return {key: value for key, value in vars(self).items() if key != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take over what `state_dict()` gave. The rates themselves are in the optimiser's."""
        vars(self).update({key: copy.copy(value) for key, value in state_dict.items()})
