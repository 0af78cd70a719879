"""Runs one function in several processes, and stops them all when one fails."""

import contextlib
import multiprocessing
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

_SECONDS_TO_TERMINATE = 30


class ProcessException(Exception):
    """The failure of the process with the number `error_index`."""

    def __init__(self, msg: str, error_index: int, error_pid: int, *details: Any) -> None:
        super().__init__(msg, error_index, error_pid, *details)
        self.msg, self.error_index, self.error_pid = msg, error_index, error_pid

    def __str__(self) -> str:
        return self.msg


class ProcessRaisedException(ProcessException):
    """A process raised an exception, whose traceback is in the message."""


class ProcessExitedException(ProcessException):
    """A process exited with a status other than 0, or was ended by a signal."""

    def __init__(
        self,
        msg: str,
        error_index: int,
        error_pid: int,
        exit_code: int,
        signal_name: str | None = None,
    ) -> None:
        super().__init__(msg, error_index, error_pid, exit_code, signal_name)
        self.exit_code, self.signal_name = exit_code, signal_name


def _run(fn: Callable[..., Any], index: int, args: tuple[Any, ...], report: Path) -> None:
    try:
        fn(index, *args)
    except KeyboardInterrupt:  # The parent has it too.
        pass
    except Exception:
        try:  # A file, since a long traceback would fill a pipe that nobody reads yet.
            report.write_text(traceback.format_exc(), "utf-8", "backslashreplace")
        except OSError:
            traceback.print_exc()
        sys.exit(1)


class ProcessContext:
    """The processes that `spawn` started."""

    def __init__(self, processes: list[Any], reports: "tempfile.TemporaryDirectory[str]") -> None:
        self.processes, self._reports = processes, reports

    def pids(self) -> list[int]:
        """The ids of the processes."""
        return [process.pid for process in self.processes]

    def join(self, timeout: float | None = None, grace_period: float | None = None) -> bool:
        """Wait for a process to end, and say whether all have.

        If one has failed, the others get `grace_period` seconds, are stopped, and this raises.
        """
        running = [each for each in self.processes if each.exitcode is None]
        if running and not any(each.exitcode for each in self.processes):
            ended = wait([each.sentinel for each in running], timeout)
            for process in running:
                if process.sentinel in ended:
                    process.join()
        codes = [each.exitcode for each in self.processes]
        for index, code in enumerate(codes):
            if code:
                self._stop(grace_period or 0)
                error = self._failure_of(index)
                self._reports.cleanup()
                raise error
        if None not in codes:
            self._reports.cleanup()
        return None not in codes

    def _stop(self, grace_period: float) -> None:
        for seconds, action in ((grace_period, "terminate"), (_SECONDS_TO_TERMINATE, "kill")):
            deadline = time.monotonic() + seconds
            for process in self.processes:
                process.join(max(deadline - time.monotonic(), 0))
            for process in self.processes:
                getattr(process, action)()
        for process in self.processes:
            process.join()

    def _failure_of(self, index: int) -> ProcessException:
        pid, code = self.processes[index].pid, self.processes[index].exitcode
        with contextlib.suppress(FileNotFoundError):
            text = Path(self._reports.name, str(index)).read_text("utf-8")
            return ProcessRaisedException(f"process {index} raised:\n{text}", index, pid)
        name = {each.value: each.name for each in signal.Signals}.get(-code)
        cause = f"signal {name or -code}" if code < 0 else f"exit code {code}"
        message = f"process {index} terminated with {cause}"
        return ProcessExitedException(message, index, pid, code, name)


def start_processes(
    fn: Callable[..., Any],
    args: tuple[Any, ...] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Run `fn(i, *args)` in `nprocs` processes. Waits for them, or else returns their context."""
    method: Any = multiprocessing.get_context(start_method)
    reports = tempfile.TemporaryDirectory(prefix="cygrad-spawn-")
    context = ProcessContext([], reports)
    try:
        for index in range(nprocs):
            arguments = (fn, index, args, Path(reports.name, str(index)))
            process = method.Process(target=_run, args=arguments, daemon=daemon)
            process.start()
            context.processes.append(process)
        while join and not context.join():
            pass
    except BaseException:
        context._stop(0)
        reports.cleanup()
        raise
    return None if join else context


def spawn(
    fn: Callable[..., Any],
    args: tuple[Any, ...] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Run `fn(i, *args)` in `nprocs` new interpreters, as `start_processes` does by default."""
    return start_processes(fn, args, nprocs, join, daemon, start_method)
