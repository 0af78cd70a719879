"""Schedules that fall and rise again."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from cygrad.optim.lr_scheduler._base import (
    Chainable,
    LRScheduler,
    check_not_negative,
    copied,
    per_group,
    progress_through,
    restore_function,
    state_of_function,
)
from cygrad.optim.optimizer import Group, Optimizer

PerGroup = float | Sequence[float]


def cosine(start: Any, end: Any, progress: float) -> Any:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


def line(start: Any, end: Any, progress: float) -> Any:
    return start + (end - start) * progress


def curve_named(name: str) -> Callable[[Any, Any, float], Any]:
    if name not in ("cos", "linear"):
        raise ValueError(f"anneal_strategy must be 'cos' or 'linear', but is {name!r}")
    return cosine if name == "cos" else line


class CosineAnnealingLR(Chainable):
    """Follows half a cosine down to `eta_min` in `T_max` epochs (Loshchilov and Hutter, 2017)."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        check_not_negative(T_max=T_max)
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def _height(self, epoch: float) -> float:
        return cosine(1, 0, progress_through("T_max", self.T_max, epoch))

    def _rate_at(self, base: Any, epoch: float) -> Any:
        return line(self.eta_min, base, self._height(epoch)) if epoch else base

    def _rate_after(self, rate: Any, base: Any, epoch: int) -> Any:
        if epoch == 0:
            return rate
        if self._step_count == 1:  # A wrapper has set `last_epoch` itself.
            return self._rate_at(base, epoch)
        before, now = self._height(epoch - 1), self._height(epoch)
        if before == 0:  # No ratio leads up from zero.
            return rate + (base - self.eta_min) * now
        return line(self.eta_min, rate, now / before)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Half a cosine over `T_0` epochs, then again and again, each `T_mult` times as long.

    `step(epoch)` takes fractions of an epoch.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        for name, value in ("T_0", T_0), ("T_mult", T_mult):
            if not isinstance(value, int) or value < 1:
                raise ValueError(f"{name} must be a positive integer, but is {value!r}")
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        return [cosine(base, self.eta_min, self.T_cur / self.T_i) for base in self.base_lrs]

    def step(self, epoch: Any = None) -> None:
        self._go_to(epoch)

    def _go_to(self, epoch: Any) -> None:
        if epoch is None and self.last_epoch >= 0:
            epoch, self.T_cur = self.last_epoch + 1, self.T_cur + 1
        elif epoch is not None and epoch < 0:
            raise ValueError(f"expected a non-negative epoch, but got {epoch}")
        else:
            self.T_cur = epoch = epoch or 0
            self.T_i = self.T_0
        if self.T_mult == 1:
            self.T_cur %= self.T_i
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        super()._go_to(math.floor(epoch))


class _WithMomentum(LRScheduler):
    """Moves the momentum, or Adam's first beta, against the rate."""

    def _start_momentum(
        self, optimizer: Optimizer, cycle: bool, base: PerGroup, top: PerGroup, last_epoch: int
    ) -> None:
        self.cycle_momentum = cycle
        if not cycle:
            return
        if "momentum" not in optimizer.defaults and "betas" not in optimizer.defaults:
            raise ValueError("cycle_momentum needs an optimizer with momentum or betas")
        self.use_beta1 = "betas" in optimizer.defaults
        self.base_momentums = per_group("base_momentum", base, optimizer)
        self.max_momentums = per_group("max_momentum", top, optimizer)
        if last_epoch == -1:
            bounds = zip(self.base_momentums, self.max_momentums, strict=True)
            for group, (low, high) in zip(optimizer.param_groups, bounds, strict=True):
                group.update(max_momentum=high, base_momentum=low)

    def _set_momentum(self, group: Group, momentum: float) -> None:
        if self.use_beta1:
            group["betas"] = (momentum, *group["betas"][1:])
        else:
            group["momentum"] = momentum


class CyclicLR(_WithMomentum):
    """Triangles between `base_lr` and `max_lr`, stepped after each batch (Smith, 2017).

    "triangular2" halves the height each cycle, and "exp_range" scales it by `gamma ** step`.
    `scale_fn` replaces the mode, and gets the number of the cycle or, by `scale_mode`, the step.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: PerGroup,
        max_lr: PerGroup,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.8,
        max_momentum: PerGroup = 0.9,
        last_epoch: int = -1,
    ) -> None:
        if scale_fn is None:
            if mode not in ("triangular", "triangular2", "exp_range"):
                raise ValueError(f"mode {mode!r} is invalid and scale_fn is None")
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        elif scale_mode not in ("cycle", "iterations"):
            raise ValueError(f"scale_mode must be 'cycle' or 'iterations', but is {scale_mode!r}")
        self._lowest = [copied(rate) for rate in per_group("base_lr", base_lr, optimizer)]
        self.max_lrs = per_group("max_lr", max_lr, optimizer)
        step_size_down = step_size_up if step_size_down is None else step_size_down
        check_not_negative(step_size_up=step_size_up, step_size_down=step_size_down)
        self.total_size = float(step_size_up + step_size_down)
        if not self.total_size:
            raise ValueError("step_size_up and step_size_down cannot both be 0")
        self.step_ratio = step_size_up / self.total_size
        self.mode, self.gamma, self.scale_mode = mode, gamma, scale_mode
        self._scale_fn_custom = scale_fn
        self._start_momentum(optimizer, cycle_momentum, base_momentum, max_momentum, last_epoch)
        if last_epoch == -1:
            for group, rate in zip(optimizer.param_groups, self._lowest, strict=True):
                group.setdefault("initial_lr", copied(rate))
        super().__init__(optimizer, last_epoch)

    def _initial_step(self) -> None:
        # An earlier scheduler may have left another "initial_lr" in the groups.
        self.base_lrs = vars(self).pop("_lowest", self.base_lrs)
        super()._initial_step()

    def _take_in(self, groups: list[Group]) -> None:
        self._require(groups, "max_lr", *["base_momentum", "max_momentum"] * self.cycle_momentum)
        self.max_lrs = self.max_lrs + [each["max_lr"] for each in groups]
        if self.cycle_momentum:
            self.base_momentums = self.base_momentums + [each["base_momentum"] for each in groups]
            self.max_momentums = self.max_momentums + [each["max_momentum"] for each in groups]
        super()._take_in(groups)

    def scale_fn(self, x: float) -> float:
        """The height of a triangle, as a share of the whole range."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "exp_range":
            return self.gamma**x
        return 0.5 ** (x - 1) if self.mode == "triangular2" else 1.0

    def get_lr(self) -> list[Any]:
        done, position = divmod(self.last_epoch, self.total_size)
        position /= self.total_size
        if position < self.step_ratio:
            height = position / self.step_ratio
        else:
            height = (1 - position) / (1 - self.step_ratio)
        height *= self.scale_fn(int(done) + 1 if self.scale_mode == "cycle" else self.last_epoch)
        if self.cycle_momentum:
            groups = self.optimizer.param_groups
            for group, low, top in zip(
                groups, self.base_momentums, self.max_momentums, strict=False
            ):
                self._set_momentum(group, line(top, low, height))
        return [line(*bounds, height) for bounds in zip(self.base_lrs, self.max_lrs, strict=True)]

    def state_dict(self) -> dict[str, Any]:
        return {
            **super().state_dict(),
            "_scale_fn_custom": state_of_function(self._scale_fn_custom),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        others = dict(state_dict)
        restore_function(self._scale_fn_custom, others.pop("_scale_fn_custom", None))
        super().load_state_dict(others)


class OneCycleLR(_WithMomentum):
    """One rise to `max_lr` and one long fall, stepped after each batch (Smith and Topin, 2018).

    It starts at `max_lr / div_factor`, and ends `final_div_factor` times lower than that.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: PerGroup,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.85,
        max_momentum: PerGroup = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        max_lrs = per_group("max_lr", max_lr, optimizer)
        counts: list[Any] = [epochs, steps_per_epoch] if total_steps is None else [total_steps]
        if not all(isinstance(count, int) and count > 0 for count in counts):
            raise ValueError(
                f"total_steps, or epochs and steps_per_epoch, must be positive integers: {counts}"
            )
        if not 0 <= pct_start <= 1:
            raise ValueError(f"pct_start must be between 0 and 1, but is {pct_start}")
        if not (div_factor > 0 and final_div_factor > 0):
            raise ValueError(
                f"div_factor and final_div_factor must be positive, but are {div_factor} and "
                f"{final_div_factor}"
            )
        curve_named(anneal_strategy)
        self.total_steps, self._anneal_func_type = math.prod(counts), anneal_strategy
        # Each turning point has its step, and the group's keys for the rate and the momentum there.
        rise = pct_start * self.total_steps - 1
        turns = [(0, "initial_lr", "max_momentum"), (rise, "max_lr", "base_momentum")]
        turns += [(2 * rise, "initial_lr", "max_momentum")] * three_phase
        turns += [(self.total_steps - 1, "min_lr", "max_momentum")]
        self._schedule_phases: list[dict[str, Any]] = [
            {
                "end_step": end[0], "start_lr": start[1], "end_lr": end[1],
                "start_momentum": start[2], "end_momentum": end[2],
            }
            for start, end in itertools.pairwise(turns)
        ]  # fmt: skip
        self._start_momentum(optimizer, cycle_momentum, base_momentum, max_momentum, last_epoch)
        if last_epoch == -1:
            for group, top in zip(optimizer.param_groups, max_lrs, strict=True):
                first = top / div_factor
                group.update(initial_lr=first, max_lr=top, min_lr=first / final_div_factor)
        super().__init__(optimizer, last_epoch)

    def _take_in(self, groups: list[Group]) -> None:
        momenta = ["base_momentum", "max_momentum"] * self.cycle_momentum
        self._require(groups, "initial_lr", "max_lr", "min_lr", *momenta)
        super()._take_in(groups)

    def get_lr(self) -> list[Any]:
        if self.last_epoch > self.total_steps:
            raise ValueError(
                f"Tried to step {self.last_epoch} times, but total_steps is {self.total_steps}"
            )
        start = 0.0
        for phase in self._schedule_phases:
            if self.last_epoch <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            start = phase["end_step"]
        length = phase["end_step"] - start
        progress = (self.last_epoch - start) / length if length else 1.0
        curve = curve_named(self._anneal_func_type)
        if curve is line:  # The call after the last step would take it below zero.
            progress = min(progress, 1.0)

        def now(group: Group, option: str) -> Any:
            return curve(group[phase[f"start_{option}"]], group[phase[f"end_{option}"]], progress)

        if self.cycle_momentum:
            for group in self.optimizer.param_groups:
                self._set_momentum(group, now(group, "momentum"))
        return [now(group, "lr") for group in self.optimizer.param_groups]
