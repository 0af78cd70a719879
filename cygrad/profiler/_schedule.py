"""Which steps of a loop a profiler records."""

import enum
from collections.abc import Callable


class ProfilerAction(enum.Enum):
    """What a profiler does during one step. Nothing is recorded in a warm-up."""

    NONE = 0
    WARMUP = 1
    RECORD = 2
    RECORD_AND_SAVE = 3


def schedule(
    *,
    wait: int,
    warmup: int,
    active: int,
    repeat: int = 0,
    skip_first: int = 0,
    skip_first_wait: int = 0,
) -> Callable[[int], ProfilerAction]:
    """A function from the number of a step to its action, for `profile(schedule=...)`.

    After `skip_first` steps come cycles of `wait`, `warmup` and `active` steps: `repeat` of them,
    or no end of them if that is 0. With `skip_first_wait`, the first cycle does not wait.
    """
    counts = {"wait": wait, "warmup": warmup, "repeat": repeat, "skip_first": skip_first}
    for name, count in (counts | {"active": active}).items():
        if not isinstance(count, int):
            raise TypeError(f"{name} must be an int, but got {type(count).__name__}")
        if count < (least := 0 if name in counts else 1):
            raise AssertionError(f"{name} must be at least {least}, but got {count}")

    def action_at(step: int) -> ProfilerAction:
        if step < 0:
            raise AssertionError(f"a step cannot be negative, but got {step}")
        if step < skip_first:
            return ProfilerAction.NONE
        length = wait + warmup + active
        cycle, place = divmod(step - skip_first + (wait if skip_first_wait else 0), length)
        if place < wait or 0 < repeat <= cycle:
            return ProfilerAction.NONE
        if place < wait + warmup:
            return ProfilerAction.WARMUP
        return ProfilerAction.RECORD if place < length - 1 else ProfilerAction.RECORD_AND_SAVE

    return action_at
