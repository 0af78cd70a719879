"""Schedules that multiply the rate. Most build on the current one, so that they can be chained."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from cygrad.optim.lr_scheduler._base import (
    Chainable,
    LRScheduler,
    check_not_negative,
    per_group,
    progress_through,
    restore_function,
    state_of_function,
)
from cygrad.optim.optimizer import Group, Optimizer

Factor = Callable[[int], float]


class _ByFunctions(LRScheduler):
    def __init__(
        self, optimizer: Optimizer, lr_lambda: Factor | Sequence[Factor], last_epoch: int = -1
    ) -> None:
        self.lr_lambdas = per_group("lr_lambda", lr_lambda, optimizer)
        for function in self.lr_lambdas:
            if not callable(function):
                raise TypeError(f"lr_lambda must be a function, not {type(function).__name__}")
        super().__init__(optimizer, last_epoch)

    def _take_in(self, groups: list[Group]) -> None:
        first, missing = self.lr_lambdas[0], len(self.optimizer.param_groups) - len(self.lr_lambdas)
        if missing and any(each is not first for each in self.lr_lambdas):
            raise ValueError("a parameter group was added, so lr_lambdas needs a function for it")
        self.lr_lambdas = self.lr_lambdas + [first] * missing
        super()._take_in(groups)

    def _times_factors(self, rates: list[Any]) -> list[Any]:
        return [rate * f(self.last_epoch) for rate, f in zip(rates, self.lr_lambdas, strict=False)]

    def state_dict(self) -> dict[str, Any]:
        states = [state_of_function(function) for function in self.lr_lambdas]
        return {**super().state_dict(), "lr_lambdas": states}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for function, state in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=False):
            restore_function(function, state)
        super().load_state_dict({**state_dict, "lr_lambdas": self.lr_lambdas})


class LambdaLR(_ByFunctions):
    """The first rate times `lr_lambda(epoch)`."""

    def get_lr(self) -> list[Any]:
        return self._times_factors(self.base_lrs)


class MultiplicativeLR(_ByFunctions):
    """The previous rate times `lr_lambda(epoch)`."""

    def get_lr(self) -> list[Any]:
        return self._rates() if self._is_initial else self._times_factors(self._rates())


class _ByFactor(Chainable):
    def _factor(self, epoch: float) -> float:
        """The rate at `epoch`, over the first rate."""
        raise NotImplementedError

    def _rate_at(self, base: Any, epoch: float) -> Any:
        return base * self._factor(epoch)

    def _rate_after(self, rate: Any, base: Any, epoch: int) -> Any:
        before, now = self._factor(epoch - 1) if epoch else 1, self._factor(epoch)
        if now == before:
            return rate
        return rate * (now / before) if before else base * now  # No ratio leads up from zero.


class _ByPower(Chainable):
    gamma: float

    def _cuts(self, epoch: float) -> float:
        """How often the rate has been multiplied by `gamma` at `epoch`."""
        raise NotImplementedError

    def _rate_at(self, base: Any, epoch: float) -> Any:
        return base * float(self.gamma) ** self._cuts(epoch)

    def _rate_after(self, rate: Any, base: Any, epoch: int) -> Any:
        return rate * self.gamma ** (self._cuts(epoch) - (self._cuts(epoch - 1) if epoch else 0))


class StepLR(_ByPower):
    """Multiplies by `gamma` every `step_size` epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        if not step_size > 0:
            raise ValueError(f"step_size must be positive, but is {step_size}")
        check_not_negative(gamma=gamma)
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _cuts(self, epoch: float) -> float:
        return epoch // self.step_size


class MultiStepLR(_ByPower):
    """Multiplies by `gamma` at each milestone."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        check_not_negative(gamma=gamma)
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _cuts(self, epoch: float) -> float:
        return sum(count for at, count in self.milestones.items() if at <= epoch)


class ExponentialLR(_ByPower):
    """Multiplies by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        check_not_negative(gamma=gamma)
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _cuts(self, epoch: float) -> float:
        return epoch


class ConstantLR(_ByFactor):
    """Scales the rate by `factor` for the first `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not 0 <= factor <= 1:
            raise ValueError(f"factor must be between 0 and 1, but is {factor}")
        check_not_negative(total_iters=total_iters)
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return self.factor if epoch < self.total_iters else 1


class LinearLR(_ByFactor):
    """Scales the rate by a factor that moves evenly between two, over `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise ValueError(
                "expected start_factor in (0, 1] and end_factor in [0, 1], but got "
                f"{start_factor} and {end_factor}"
            )
        check_not_negative(total_iters=total_iters)
        self.start_factor, self.end_factor = start_factor, end_factor
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        if epoch >= self.total_iters:
            return self.end_factor
        return self.start_factor + (self.end_factor - self.start_factor) * epoch / self.total_iters


class PolynomialLR(_ByFactor):
    """Scales the rate by `(1 - epoch / total_iters) ** power`, down to zero."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        check_not_negative(total_iters=total_iters, power=power)
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return max(1 - progress_through("total_iters", self.total_iters, epoch), 0) ** self.power
