"""What all schedules share."""

import copy
import math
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


def check_not_negative(**values: Any) -> None:
    for name, value in values.items():
        if not value >= 0:
            raise ValueError(f"{name} cannot be negative, but is {value}")


def check_last_epoch(last_epoch: int) -> None:
    if not last_epoch >= -1:
        raise ValueError(f"last_epoch must be -1, or the epoch to go on from, but is {last_epoch}")


def progress_through(name: str, length: float, epoch: float) -> float:
    """A decay of no epochs is an error only once it is stepped, so that it may be skipped."""
    if epoch and not length:
        raise ValueError(f"{name} is 0, so the schedule has no epoch {epoch}")
    return epoch / length if epoch else 0.0


def set_rates(optimizer: Optimizer, rates: list[Any]) -> None:
    """A rate that is a tensor stays that tensor, unless groups that share it come to differ."""
    groups = optimizer.param_groups
    if len(rates) != len(groups):
        raise ValueError(
            f"the schedule has rates for {len(rates)} parameter groups, but the optimizer has "
            f"{len(groups)}; make the scheduler after adding the last group"
        )
    if any(isinstance(g["lr"], Tensor) and not g["lr"].is_floating_point() for g in groups):
        raise TypeError("a learning rate that is a tensor must have a floating-point dtype")
    written: dict[int, float] = {}
    for group, rate in zip(groups, map(copied, rates), strict=True):
        if isinstance(group["lr"], Tensor):
            if written.setdefault(id(group["lr"]), float(rate)) != float(rate):
                group["lr"] = group["lr"].clone()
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
    _displaced_rates = False  # Whether the constructor changed the optimiser's rates.

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        check_optimizer(optimizer)
        check_last_epoch(last_epoch)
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
        found = self._rates()
        self._initial_step()
        self._displaced_rates = self._rates() != found

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        try:
            self.step()
        finally:
            self._is_initial = False

    def _start_over(self) -> None:
        """Take the constructor's step again, from the rates as they are."""
        self.last_epoch = -1
        self._initial_step()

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
        if added := self.optimizer.param_groups[len(self.base_lrs) :]:
            self._take_in(added)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._get_lr_called_within_step = True
        try:
            self._set_rates(self.get_lr() if epoch is None else self._get_closed_form_lr())
        finally:
            self._get_lr_called_within_step = False

    def _take_in(self, groups: list[Group]) -> None:
        """Extend the schedule to groups that were added after it began."""
        firsts = [copied(each.setdefault("initial_lr", copied(each["lr"]))) for each in groups]
        self.base_lrs = [*self.base_lrs, *firsts]

    def _require(self, groups: list[Group], *options: str) -> None:
        if missing := [name for name in options if any(name not in each for each in groups)]:
            raise ValueError(
                f"a parameter group that is added after {type(self).__name__} began needs its own "
                f"{', '.join(missing)}"
            )

    def _get_closed_form_lr(self) -> list[Any]:
        """The rates from `base_lrs` alone, where `get_lr` builds on the current ones."""
        return self.get_lr()

    def _rates(self) -> list[Any]:
        return [copied(group["lr"]) for group in self.optimizer.param_groups]

    def _set_rates(self, rates: list[Any]) -> None:
        set_rates(self.optimizer, list(rates))
        self._last_lr = self._rates()

    def state_dict(self) -> dict[str, Any]:
        """Every attribute but the optimiser."""
        return {key: value for key, value in vars(self).items() if key != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take over what `state_dict()` gave. The rates themselves are in the optimiser's."""
        restores = self._holds_up_rates()
        vars(self).update({key: copy.copy(value) for key, value in state_dict.items()})
        if restores and len(self._last_lr) == len(self.optimizer.param_groups):
            self._set_rates(self._last_lr)

    def _holds_up_rates(self) -> bool:
        """Whether rates that the constructor set, perhaps over loaded ones, are still in force."""
        is_new = self._displaced_rates and self.last_epoch == 0
        return is_new and self._rates() == getattr(self, "_last_lr", None)


class Chainable(LRScheduler):
    """Has a closed form, but builds on the current rate, which others may have changed too."""

    def _rate_at(self, base: Any, epoch: float) -> Any:
        raise NotImplementedError

    def _rate_after(self, rate: Any, base: Any, epoch: int) -> Any:
        """The rate at `epoch`, from that of the epoch before. Before 0 comes the first rate."""
        raise NotImplementedError

    def get_lr(self) -> list[Any]:
        return [self._next(*pair) for pair in zip(self._rates(), self.base_lrs, strict=False)]

    def _next(self, rate: Any, base: Any) -> Any:
        epoch = self.last_epoch
        if epoch > 0 and self._is_initial:
            # Resuming. The rate is already this epoch's, unless it is the first or the previous.
            is_behind = math.isclose(rate, self._rate_at(base, epoch - 1), rel_tol=1e-9)
            return self._rate_at(base, epoch) if is_behind or rate == base else rate
        if epoch > 0 and isinstance(rate, Tensor) and rate == self._rate_at(base, epoch - 1):
            return self._rate_at(base, epoch)  # In float32, small changes would round away.
        return self._rate_after(rate, base, epoch)

    def _get_closed_form_lr(self) -> list[Any]:
        return [self._rate_at(base, self.last_epoch) for base in self.base_lrs]
