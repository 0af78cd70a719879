"""Starting and stopping a recording, at once or by a schedule."""

import enum
import os
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

from cygrad import cuda
from cygrad.profiler import _events
from cygrad.profiler._events import EventList, FunctionEvent, FunctionEventAvg
from cygrad.profiler._recorder import Recording, Span, annotate
from cygrad.profiler._schedule import ProfilerAction

_RECORDED = (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE)


class ProfilerActivity(enum.Enum):
    """Where work is timed. Only `CPU` is supported; the rest are named for scripts that ask."""

    CPU = 0
    XPU = 1
    CUDA = 2
    HPU = 3
    MTIA = 4
    PrivateUse1 = 5


def supported_activities() -> set[ProfilerActivity]:
    """The activities that `profile` can time."""
    return {ProfilerActivity.CPU}


def _check_activities(activities: Iterable[ProfilerActivity]) -> set[ProfilerActivity]:
    wanted = list(activities)
    for activity in wanted:
        if not isinstance(activity, ProfilerActivity):
            raise TypeError(f"activities must hold ProfilerActivity values, but got {activity!r}")
        if activity is ProfilerActivity.CUDA and cuda.is_available():
            raise NotImplementedError(
                "the profiler cannot time kernels on the GPU. Profile ProfilerActivity.CPU alone, "
                "and end a record_function block with cuda.synchronize() to time the work in it."
            )
        if activity is ProfilerActivity.CUDA:
            warnings.warn("there is no GPU, so no CUDA activity will be seen", stacklevel=3)
        elif activity is not ProfilerActivity.CPU:
            raise NotImplementedError(f"cygrad has no {activity.name} device to profile")
    if ProfilerActivity.CPU not in wanted:
        raise AssertionError("activities must include ProfilerActivity.CPU")
    return supported_activities()


def refuse(**options: object) -> None:
    for name, value in options.items():
        if value:
            raise NotImplementedError(f"the profiler does not support {name}")


class profile:
    """A block in which the operators and backward nodes of all threads are timed.

    `record_shapes` also keeps the shapes of their inputs, and `profile_memory` what they allocate
    and free. With a `schedule`, call `step` after each pass of the loop. `on_trace_ready(profile)`
    is called at the end of each recorded cycle, whose events replace those of the cycle before
    unless `acc_events` is set. The other options raise if they are set.
    """

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[Any], object] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        experimental_config: None = None,
        acc_events: bool = False,
    ) -> None:
        refuse(with_stack=with_stack, with_flops=with_flops, with_modules=with_modules)
        refuse(experimental_config=experimental_config is not None)
        for name, function in (("schedule", schedule), ("on_trace_ready", on_trace_ready)):
            if function is not None and not callable(function):
                raise TypeError(f"{name} must be callable, but got {type(function).__name__}")
        self.activities = _check_activities(
            supported_activities() if activities is None else activities
        )
        self.schedule = schedule
        self.on_trace_ready = on_trace_ready
        self.record_shapes = bool(record_shapes)
        self.profile_memory = bool(profile_memory)
        self.acc_events = bool(acc_events)
        self.step_num = 0
        self.current_action = ProfilerAction.NONE
        self._is_started = False
        self._recording: Recording | None = None
        self._step_span: Span | None = None
        self._finished: list[Any] = []  # Recordings become events only when they are asked for.
        self._events: EventList[FunctionEvent] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop()

    def start(self) -> None:
        """Begin, as entering the block does."""
        if self._is_started:
            raise RuntimeError("this profiler has already been started")
        self._begin_step()
        self._is_started = True

    def stop(self) -> None:
        """End, as leaving the block does. A cycle that is cut short is still reported."""
        self._is_started = False
        self._end_cycle()

    def step(self) -> None:
        """Say that the next pass of the loop begins."""
        self.step_num += 1
        if not self._is_started:
            return
        if self._step_span is not None:
            self._step_span.close()
        if self.current_action is ProfilerAction.RECORD_AND_SAVE:
            self._end_cycle()
        if self._is_started:  # `on_trace_ready` may have stopped it.
            self._begin_step()

    def _begin_step(self) -> None:
        action = ProfilerAction.RECORD if self.schedule is None else self.schedule(self.step_num)
        if not isinstance(action, ProfilerAction):
            raise TypeError(f"a schedule must return a ProfilerAction, but gave {action!r}")
        self.current_action = action
        if action not in _RECORDED:
            self._end_cycle()
            return
        if self._recording is None:
            self._recording = Recording(self.record_shapes, self.profile_memory)
        if self.schedule is not None:
            self._step_span = annotate("ProfilerStep", self.step_num)

    def _end_cycle(self) -> None:
        if self._recording is None:
            return
        recording, self._recording = self._recording, None
        found = recording.finish()
        if self._events is None or not self.acc_events:
            self._events, self._finished = EventList(), []
            self._events._run = _events.Run(self.record_shapes, self.profile_memory)
        self._finished.append(found)
        if self.on_trace_ready is not None:
            self.on_trace_ready(self)

    def events(self) -> EventList[FunctionEvent]:
        """Each call of the last finished cycle, in the order of their start."""
        if self._events is None:
            if self._recording is not None:
                raise RuntimeError("the profiler is still recording: read it after its block")
            raise AssertionError(
                "the profiler has recorded nothing: it was not started, or its schedule reached "
                "no active step (is step() called?)"
            )
        while self._finished:
            _events.extend(self._events, *self._finished.pop(0))
        return self._events

    def key_averages(
        self, group_by_input_shape: bool = False, group_by_stack_n: int = 0
    ) -> EventList[FunctionEventAvg]:
        """The events summed by name, or by name and shapes. `.table()` shows them."""
        return self.events().key_averages(group_by_input_shape, group_by_stack_n)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a timeline for Perfetto or chrome://tracing, compressed if `path` ends in .gz."""
        self.events().export_chrome_trace(path)


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str], worker_name: str | None = None, use_gzip: bool = False
) -> Callable[[profile], None]:
    """An `on_trace_ready` that writes each cycle's Chrome trace to a new file in `dir_name`."""

    def write(profiler: profile) -> None:
        worker = worker_name or f"{os.uname().nodename}_{os.getpid()}"
        name = f"{worker}.{time.time_ns()}.pt.trace.json{'.gz' if use_gzip else ''}"
        Path(dir_name).mkdir(parents=True, exist_ok=True)
        profiler.export_chrome_trace(Path(dir_name, name))

    return write
