"""Schedules that are made of others."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from cygrad.optim.lr_scheduler._base import LRScheduler, set_rate
from cygrad.optim.lr_scheduler._plateau import ReduceLROnPlateau
from cygrad.optim.optimizer import Optimizer


class _Combined(LRScheduler):
    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        name = type(self).__name__
        if not schedulers:
            raise ValueError(f"{name} expects at least one scheduler")
        for each in schedulers:
            if not hasattr(each, "optimizer"):
                raise TypeError(f"{name} expects schedulers, but got {type(each).__name__}")
            if isinstance(each, ReduceLROnPlateau):
                raise ValueError(f"{name} cannot hold ReduceLROnPlateau, which needs a metric")
            if each.optimizer is not (optimizer or schedulers[0].optimizer):
                raise ValueError(f"{name} expects all schedulers to belong to the same optimizer")
        self.optimizer = schedulers[0].optimizer
        self._schedulers = list(schedulers)
        self._last_lr = self._rates()

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "_schedulers": [s.state_dict() for s in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for scheduler, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            scheduler.load_state_dict(state)
        super().load_state_dict({**state_dict, "_schedulers": self._schedulers})


def _rewind(scheduler: LRScheduler) -> None:
    """Take back the step that the constructor took."""
    if isinstance(scheduler, _Combined):
        for each in scheduler._schedulers:
            _rewind(each)
    else:
        scheduler.last_epoch -= 1


class ChainedScheduler(_Combined):
    """Steps each of the schedulers in turn, so that their factors multiply."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        super().__init__(schedulers, optimizer)

    def step(self) -> None:  # type: ignore[override]
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._rates()

    def _initial_step(self) -> None:
        for scheduler in self._schedulers:
            scheduler._initial_step()
        self._last_lr = self._rates()

    def _go_to(self, epoch: Any) -> None:
        # Each would start from its own base, and undo those before it.
        for group in self.optimizer.param_groups:
            set_rate(group, group["initial_lr"])
        self._initial_step()


class SequentialLR(_Combined):
    """Follows one scheduler at a time, and starts the next at each milestone."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(schedulers, optimizer)
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                f"SequentialLR expects one milestone between each two of its {len(schedulers)} "
                f"schedulers, but got {len(milestones)}"
            )
        self._milestones = list(milestones)
        self.last_epoch = last_epoch + 1
        for group in optimizer.param_groups:
            set_rate(group, group["initial_lr"])
        _rewind(self)
        self._initial_step()

    def _initial_step(self) -> None:
        self._schedulers[0]._initial_step()
        self._last_lr = self._rates()

    def _go_to(self, epoch: Any) -> None:
        self._schedulers[0]._go_to(epoch)
        self._last_lr = self._rates()

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        scheduler = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            scheduler._go_to(0)
        else:
            scheduler.step()
        self._last_lr = self._rates()
