"""The older spelling of `cygrad.profiler`, which has no schedule."""

import os
from typing import Any, Self

from cygrad.profiler import _profile
from cygrad.profiler._annotation import record_function
from cygrad.profiler._events import EventList, FunctionEvent, FunctionEventAvg

__all__ = ["EventList", "FunctionEvent", "FunctionEventAvg", "profile", "record_function"]
__dir__ = __all__.copy


class profile:
    """A block in which the operators and backward nodes of all threads are timed.

    The options are those of `cygrad.profiler.profile`. With `enabled=False` the block gives None.
    """

    def __init__(
        self,
        enabled: bool = True,
        *,
        use_cuda: bool = False,
        use_device: str | None = None,
        record_shapes: bool = False,
        with_flops: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_modules: bool = False,
        use_cpu: bool = True,
    ) -> None:
        self.enabled = enabled
        self._profile: _profile.profile | None = None
        if not enabled:
            return
        if use_device not in (None, "cpu", "cuda"):
            raise NotImplementedError(f"cygrad has no {use_device} device to profile")
        activities = [_profile.ProfilerActivity.CPU] if use_cpu else []
        if use_cuda or use_device == "cuda":
            activities.append(_profile.ProfilerActivity.CUDA)
        self._profile = _profile.profile(
            activities=activities,
            record_shapes=record_shapes,
            profile_memory=profile_memory,
            with_flops=with_flops,
            with_stack=with_stack,
            with_modules=with_modules,
        )

    def __enter__(self) -> Self | Any:
        if self._profile is None:
            return None
        self._profile.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self._profile is not None:
            self._profile.stop()

    @property
    def function_events(self) -> EventList[FunctionEvent]:
        """Each call, in the order of their start."""
        if self._profile is None or self._profile._events is None:
            raise RuntimeError("the profiler has not run to the end of its block")
        return self._profile.events()

    @property
    def self_cpu_time_total(self) -> float:
        """The microseconds that the events cover, summed over threads."""
        return self.function_events.self_cpu_time_total

    def key_averages(
        self, group_by_input_shape: bool = False, group_by_stack_n: int = 0
    ) -> EventList[FunctionEventAvg]:
        """The events summed by name, or by name and shapes."""
        return self.function_events.key_averages(group_by_input_shape, group_by_stack_n)

    def total_average(self) -> FunctionEventAvg:
        """The sum of all events."""
        return self.function_events.total_average()

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        *,
        max_name_column_width: int | None = 55,
        max_shapes_column_width: int | None = 80,
        header: str | None = None,
        top_level_events_only: bool = False,
        time_unit: str | None = None,
    ) -> str:
        """A row for each call. The arguments are those of `EventList.table`."""
        return self.function_events.table(
            sort_by,
            row_limit,
            max_name_column_width=max_name_column_width,
            max_shapes_column_width=max_shapes_column_width,
            header=header,
            top_level_events_only=top_level_events_only,
            time_unit=time_unit,
        )

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a timeline for Perfetto or chrome://tracing, compressed if `path` ends in .gz."""
        self.function_events.export_chrome_trace(path)

    def __str__(self) -> str:
        if self._profile is None or self._profile._events is None:
            return "<unfinished cygrad.autograd.profiler.profile>"
        return self.table()
