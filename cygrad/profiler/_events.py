"""What a profile holds: one event for each call, and their sums by name."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from cygrad.profiler import _table, _trace

MEMORY_EVENT = "[memory]"


class Interval(NamedTuple):
    """A stretch of time, in microseconds."""

    start: float
    end: float

    def elapsed_us(self) -> float:
        """Its length."""
        return self.end - self.start


class MemoryChange(NamedTuple):
    time: float
    nbytes: int
    device: str


@dataclass
class Run:
    """What belongs to a whole profile, and to none of its events."""

    record_shapes: bool = False
    profile_memory: bool = False
    changes: list[MemoryChange] = field(default_factory=list)
    thread_names: dict[int, str] = field(default_factory=dict)
    origin: int | None = None  # The clock's nanoseconds at time zero.

    def peaks(self) -> dict[str, int]:
        """For each device, the most that was ever held of what the profile saw allocated."""
        held: dict[str, int] = {}
        peaks: dict[str, int] = {}
        for _, nbytes, device in self.changes:
            held[device] = held.get(device, 0) + nbytes
            peaks[device] = max(peaks.get(device, 0), held[device])
        return peaks


@dataclass(eq=False, repr=False, slots=True)
class Measured:
    """Times in microseconds, and bytes allocated less bytes freed. `self_` leaves children out."""

    key: str
    count: int = 0
    cpu_time_total: float = 0.0
    self_cpu_time_total: float = 0.0
    cpu_memory_usage: int = 0
    self_cpu_memory_usage: int = 0
    device_memory_usage: int = 0
    self_device_memory_usage: int = 0
    is_user_annotation: bool = False
    _shapes: tuple[Any, ...] | None = None
    _on_gpu: bool = False

    @property
    def cpu_time(self) -> float:
        """The mean time of one call."""
        return self.cpu_time_total / self.count if self.count else 0.0

    @property
    def input_shapes(self) -> list[list[Any]]:
        """With `record_shapes`, a shape for each argument: empty for one that is no tensor."""
        return [
            [list(each) if isinstance(each, tuple) else each for each in shape]
            for shape in self._shapes or ()
        ]

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} {self.key!r} count={self.count} "
            f"self_cpu_time={_table.format_time(self.self_cpu_time_total)} "
            f"cpu_time_total={_table.format_time(self.cpu_time_total)}>"
        )


class FunctionEventAvg(Measured):
    """The sums over the events with one `key`."""

    __slots__ = ()

    def _add(self, other: Measured, is_outermost: bool) -> None:
        self.count += other.count
        self.self_cpu_time_total += other.self_cpu_time_total
        self.self_cpu_memory_usage += other.self_cpu_memory_usage
        self.self_device_memory_usage += other.self_device_memory_usage
        self._on_gpu |= other._on_gpu
        if is_outermost:
            self.cpu_time_total += other.cpu_time_total
            self.cpu_memory_usage += other.cpu_memory_usage
            self.device_memory_usage += other.device_memory_usage


@dataclass(eq=False, repr=False, slots=True)
class FunctionEvent(Measured):
    """One call of an operator or a backward node, or one block of `record_function`."""

    id: int = 0
    thread: int = 0
    time_range: Interval = Interval(0.0, 0.0)  # noqa: RUF009 - it is immutable.
    cpu_parent: FunctionEvent | None = None
    cpu_children: list[FunctionEvent] = field(default_factory=list)
    trace_name: str = ""
    _kind: str = "memory"
    _note: str | None = None

    @property
    def name(self) -> str:
        """The same as `key`."""
        return self.key


Event = TypeVar("Event", bound=Measured)


class EventList(list[Event], Generic[Event]):
    """Events in the order of their start, or their sums. It prints as a table."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        super().__init__(events)
        self._run: Run = events._run if isinstance(events, EventList) else Run()

    @property
    def self_cpu_time_total(self) -> float:
        """The microseconds that the events cover, summed over threads."""
        return sum(event.self_cpu_time_total for event in self)

    def key_averages(
        self, group_by_input_shapes: bool = False, group_by_stack_n: int = 0
    ) -> EventList[FunctionEventAvg]:
        """Sum the events by name, or by name and shapes."""
        if group_by_stack_n:
            raise NotImplementedError("group_by_stack_n needs stacks, which are not recorded")
        if group_by_input_shapes and not self._run.record_shapes and self:
            raise ValueError("grouping by input shape needs a profile with record_shapes=True")

        def group(event: Measured) -> tuple[str, tuple[Any, ...] | None]:
            return event.key, event._shapes if group_by_input_shapes else None

        sums: dict[object, FunctionEventAvg] = {}
        # An event inside another of its group is in that one's totals already.
        covered_until: dict[object, float] = {}
        for event in sorted(self, key=lambda event: getattr(event, "id", 0)):
            key, shapes = found = group(event)
            if found not in sums:
                sums[found] = FunctionEventAvg(
                    key, is_user_annotation=event.is_user_annotation, _shapes=shapes
                )
            is_outermost = True
            if isinstance(event, FunctionEvent) and event.cpu_time_total:
                is_outermost = event.time_range.end > covered_until.get((found, event.thread), -1)
                if is_outermost:
                    covered_until[found, event.thread] = event.time_range.end
            sums[found]._add(event, is_outermost)
        averages = EventList(sums.values())
        averages._run = self._run
        return averages

    def total_average(self) -> FunctionEventAvg:
        """The sum of all events, under the key "Total", with nothing counted twice."""
        total = FunctionEventAvg("Total")
        for event in self:
            total._add(event, is_outermost=False)
        total.cpu_time_total = total.self_cpu_time_total
        total.cpu_memory_usage = total.self_cpu_memory_usage
        total.device_memory_usage = total.self_device_memory_usage
        return total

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
        """The events as text, from the greatest value of the attribute `sort_by` down.

        A `row_limit` of -1 shows every row. `time_unit` is "s", "ms" or "us".
        """
        rows: list[Measured] = list(self)
        if top_level_events_only:
            if not all(isinstance(row, FunctionEvent) for row in rows):
                raise ValueError("sums have no parents: use top_level_events_only on events()")
            rows = [row for row in rows if getattr(row, "cpu_parent", None) is None]
        style = _table.Style(max_name_column_width, max_shapes_column_width, time_unit)
        rows = _table.ordered(rows, sort_by, self._run)
        text = _table.render(rows, row_limit, self.total_average(), self._run, style)
        return text if header is None else f"{header}\n{text}"

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a timeline for Perfetto or chrome://tracing, compressed if `path` ends in .gz."""
        calls: list[FunctionEvent] = [each for each in self if isinstance(each, FunctionEvent)]
        if len(calls) < len(self):
            raise ValueError("sums have no timeline: export the trace of events() instead")
        _trace.write(path, calls, self._run)

    def __str__(self) -> str:
        return self.table()


def _names(kind: str, name: str, note: object) -> tuple[str, str]:
    """An event's key, and its name in the trace."""
    if kind == "in place" and not name.endswith("_"):
        name += "_"
    if kind in ("operator", "in place", "builtin"):
        name = f"aten::{name}"
    return (f"{name}*", f"{name}#{note}") if isinstance(note, int) else (name, name)


def extend(
    events: EventList[FunctionEvent],
    records: list[Any],
    changes: list[Any],
    thread_names: dict[int, str],
) -> None:
    """Add what `Recording.finish` gave."""
    run = events._run
    run.thread_names.update(thread_names)
    if not records and not changes:
        return
    if run.origin is None:
        run.origin = min([each[4] for each in records[:1]] + [each[0] for each in changes[:1]])
    added: list[FunctionEvent] = []
    for kind, name, thread, parent, start, end, self_time, *memory, shapes, note, gpu in records:
        key, trace_name = _names(kind, name, note)
        event = FunctionEvent(key, 1, (end - start) / 1000, self_time / 1000, *memory)
        event.time_range = Interval((start - run.origin) / 1000, (end - run.origin) / 1000)
        event.thread, event.trace_name, event._kind = thread, trace_name, kind
        event.is_user_annotation, event._shapes, event._on_gpu = kind == "annotation", shapes, gpu
        event._note = note if isinstance(note, str) else None
        if parent >= 0:
            event.cpu_parent = added[parent]
            added[parent].cpu_children.append(event)
        added.append(event)
    for clock, nbytes, device, thread, charged in changes:
        time = (clock - run.origin) / 1000
        run.changes.append(MemoryChange(time, nbytes, str(device)))
        if not charged:
            event = FunctionEvent(MEMORY_EVENT, 1, thread=thread, trace_name=MEMORY_EVENT)
            event.time_range, event._shapes = (
                Interval(time, time),
                () if run.record_shapes else None,
            )
            if device.type == "cpu":
                event.cpu_memory_usage = event.self_cpu_memory_usage = nbytes
            else:
                event.device_memory_usage = event.self_device_memory_usage = nbytes
            added.append(event)
    added.sort(key=lambda event: event.time_range.start)
    for number, event in enumerate(added, len(events)):
        event.id = number
    events.extend(added)
