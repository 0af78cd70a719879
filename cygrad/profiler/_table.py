"""Events as a table of text."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from cygrad._core.formatting import counted, format_bytes, one_line

if TYPE_CHECKING:
    from cygrad.profiler._events import Measured, Run

_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0}
_SORTABLE = (
    "count", "cpu_time", "cpu_time_total", "self_cpu_time_total", "cpu_memory_usage",
    "self_cpu_memory_usage", "device_memory_usage", "self_device_memory_usage",
)  # fmt: skip
GPU_NOTE = (
    "Times are the host's. On CUDA tensors they show how long it took to queue the work, and a "
    "call that waits, such as item(), is charged for all that was queued before it."
)


class Style(NamedTuple):
    name_width: int | None
    shapes_width: int | None
    time_unit: str | None


def format_time(microseconds: float, unit: str | None = None) -> str:
    unit = unit or next(
        (name for name, size in _MICROSECONDS.items() if microseconds >= size), "us"
    )
    return f"{microseconds / _MICROSECONDS[unit]:.3f}{unit}"


def ordered(rows: list[Measured], sort_by: str | None, run: Run) -> list[Measured]:
    if sort_by is None:
        return rows
    attribute = str(sort_by).replace("cuda", "device")
    if "device_time" in attribute:
        raise NotImplementedError(f"cannot sort by {sort_by}: time on the GPU is not measured")
    if attribute not in _SORTABLE:
        raise AttributeError(f"cannot sort by {sort_by!r}; choose from {', '.join(_SORTABLE)}")
    if "memory" in attribute and not run.profile_memory and rows:
        raise ValueError(f"sorting by {sort_by} needs a profile with profile_memory=True")
    return sorted(rows, key=attrgetter(attribute), reverse=True)


def _columns(
    rows: list[Measured], total: Measured, run: Run, style: Style
) -> dict[str, Callable[[Measured], str]]:
    def share(time: float) -> str:
        return f"{time / (total.self_cpu_time_total or 1):.2%}"

    columns: dict[str, Callable[[Measured], str]] = {
        "Name": lambda row: one_line(row.key, style.name_width),
        "Self CPU %": lambda row: share(row.self_cpu_time_total),
        "Self CPU": lambda row: format_time(row.self_cpu_time_total, style.time_unit),
        "CPU total %": lambda row: share(row.cpu_time_total),
        "CPU total": lambda row: format_time(row.cpu_time_total, style.time_unit),
        "CPU time avg": lambda row: format_time(row.cpu_time, style.time_unit),
    }
    if run.profile_memory:
        columns["CPU Mem"] = lambda row: format_bytes(row.cpu_memory_usage)
        columns["Self CPU Mem"] = lambda row: format_bytes(row.self_cpu_memory_usage)
        if any(change.device != "cpu" for change in run.changes):
            columns["CUDA Mem"] = lambda row: format_bytes(row.device_memory_usage)
            columns["Self CUDA Mem"] = lambda row: format_bytes(row.self_device_memory_usage)
    columns["# of Calls"] = lambda row: str(row.count)
    if any(row._shapes for row in rows):
        columns["Input Shapes"] = lambda row: one_line(str(row.input_shapes), style.shapes_width)
    return columns


def render(rows: list[Measured], limit: int, total: Measured, run: Run, style: Style) -> str:
    if style.time_unit not in (None, *_MICROSECONDS):
        raise ValueError(f"time_unit must be 's', 'ms' or 'us', but got {style.time_unit!r}")
    shown = rows if limit < 0 else rows[:limit]
    columns = _columns(rows, total, run, style)
    cells = [list(columns), *([cell(row) for cell in columns.values()] for row in shown)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = ["<" if title in ("Name", "Input Shapes") else ">" for title in columns]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    titles, *body = (layout.format(*line).rstrip() for line in cells)
    rule = "  ".join("-" * width for width in widths)
    lines = [rule, titles, rule, *body, rule]
    if len(shown) < len(rows):
        lines.append(f"{counted(len(rows) - len(shown), 'more row')} not shown")
    lines.append(f"Self CPU time total: {format_time(total.self_cpu_time_total, style.time_unit)}")
    lines += [f"Peak memory on {name}: {format_bytes(peak)}" for name, peak in run.peaks().items()]
    if total._on_gpu:
        lines.append(GPU_NOTE)
    return "\n".join(lines) + "\n"
