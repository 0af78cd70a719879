"""Schedules that are made of others."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from cygrad.optim.lr_scheduler._base import LRScheduler, check_last_epoch, set_rates
from cygrad.optim.lr_scheduler._plateau import ReduceLROnPlateau
from cygrad.optim.optimizer import Optimizer

_MOST_REPLAYED = 10_000_000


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
        self._displaced_rates = any(getattr(s, "_displaced_rates", False) for s in schedulers)
        self.last_epoch = 0
        self._last_lr = self._rates()

    def _go_to(self, epoch: Any) -> None:
        # The parts build on the current rates, so only taking the steps gives their result.
        if epoch > _MOST_REPLAYED:
            raise ValueError(
                f"{type(self).__name__} replays at most {_MOST_REPLAYED} steps, not {epoch}; "
                "resume it with load_state_dict"
            )
        groups = self.optimizer.param_groups
        self._set_rates([each.get("initial_lr", each["lr"]) for each in groups])
        self._start_over()
        self.optimizer._has_stepped |= epoch > 0  # It did in the run that is resumed.
        for _ in range(epoch):
            self.step()

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "_schedulers": [s.state_dict() for s in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        rates = self._rates()
        for scheduler, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            scheduler.load_state_dict(state)
        set_rates(self.optimizer, rates)  # A part knows only the rates that it set itself.
        super().load_state_dict({**state_dict, "_schedulers": self._schedulers})


class ChainedScheduler(_Combined):
    """Steps each of the schedulers in turn. The factors of those that scale the rate multiply."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        super().__init__(schedulers, optimizer)

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._rates()

    def _start_over(self) -> None:
        self.last_epoch = 0
        for scheduler in self._schedulers:
            scheduler._start_over()
        self._last_lr = self._rates()


class SequentialLR(_Combined):
    """Follows one scheduler at a time, and starts the next at each milestone.

    A phase of no epochs is skipped.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(schedulers, optimizer)
        check_last_epoch(last_epoch)
        self._milestones = list(milestones)
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                f"SequentialLR expects one milestone between each two of its {len(schedulers)} "
                f"schedulers, but got {len(milestones)}"
            )
        if not all(a <= b for a, b in pairwise([0, *milestones, math.inf])):
            raise ValueError(f"milestones must ascend from 0, but are {self._milestones}")
        self._displaced_rates = True
        self._go_to(last_epoch + 1)

    def _phase(self, epoch: int) -> int:
        return bisect_right(self._milestones, epoch)

    def _start_over(self) -> None:
        self.last_epoch = 0
        self._schedulers[self._phase(0)]._start_over()
        self._last_lr = self._rates()

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        phase = self._phase(self.last_epoch)
        if phase == self._phase(self.last_epoch - 1):
            self._schedulers[phase].step()
        else:
            self._schedulers[phase]._step_count = 1  # It may have served in an earlier phase.
            self._schedulers[phase]._go_to(0)
        self._last_lr = self._rates()
