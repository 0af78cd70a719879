"""Events in the Trace Event format, which Perfetto and chrome://tracing read."""

from __future__ import annotations

import gzip
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cygrad.profiler._events import FunctionEvent, Run


def _arguments(event: FunctionEvent, run: Run) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    if event._shapes:
        arguments["Input Dims"] = event._shapes
    if event._note is not None:
        arguments["Args"] = event._note
    if run.profile_memory:
        arguments["CPU Mem"] = event.cpu_memory_usage
        if event.device_memory_usage:
            arguments["CUDA Mem"] = event.device_memory_usage
    if event._on_gpu:
        arguments["Time"] = "of the host, which only queues the GPU's work"
    return arguments


def _entries(events: list[FunctionEvent], run: Run) -> Iterator[dict[str, Any]]:
    pid = os.getpid()
    yield {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": "cygrad"}}
    for thread, name in run.thread_names.items():
        yield {"ph": "M", "name": "thread_name", "pid": pid, "tid": thread, "args": {"name": name}}
    for event in events:
        if event._kind != "memory":
            yield {
                "ph": "X",
                "cat": "user_annotation" if event.is_user_annotation else "cpu_op",
                "name": event.trace_name,
                "pid": pid,
                "tid": event.thread,
                "ts": event.time_range.start,
                "dur": event.cpu_time_total,
                "args": _arguments(event, run),
            }
    held: dict[str, int] = {}
    for time, nbytes, device in run.changes:
        held[device] = held.get(device, 0) + nbytes
        name = f"Memory on {device}"
        yield {"ph": "C", "name": name, "pid": pid, "ts": time, "args": {"bytes": held[device]}}


def write(path: str | os.PathLike[str], events: list[FunctionEvent], run: Run) -> None:
    target = Path(path)
    entries = ",\n".join(map(json.dumps, _entries(events, run)))
    data = f'{{"displayTimeUnit": "ms", "traceEvents": [\n{entries}\n]}}\n'.encode()
    target.write_bytes(gzip.compress(data, 6) if target.suffix == ".gz" else data)
