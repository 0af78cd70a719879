"""Operations under way. MPI moves data only while it is called, so all waiting is polling."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

from cygrad import Tensor
from cygrad._core.autograd import engine

_SPIN_SECONDS = 1e-3  # A wait yields the core for this long, and then sleeps between polls.
_BUSY_SECONDS = 5e-5  # A poll that took longer has moved data, and the next should follow at once.
_LONGEST_SLEEP = 1e-3


class DistError(RuntimeError):
    """The base of the errors of `cygrad.distributed`."""


class DistBackendError(DistError):
    """An operation failed: ranks disagree about it, one has exited, or time ran out."""


class Transfer:
    """An operation as MPI sees it."""

    what = ""
    seconds = 0.0  # The timeout.
    source: int | None = None
    done = False
    error: Exception | None = None

    def advance(self) -> bool:
        """Make what progress is possible without waiting, and say whether all is over."""
        raise NotImplementedError

    def cancel(self) -> None:
        """Give up, if nobody else is affected, because the process is about to exit."""


class Traffic:
    """The transfers of this process."""

    def __init__(self) -> None:
        self.pending: list[Transfer] = []
        self.undelivered: list[Work] = []
        self.is_broken = False  # Something is stuck inside MPI, which only an abort can end.
        self.lock = threading.RLock()
        self._is_polling = False

    def add(self, transfer: Transfer) -> None:
        with self.lock:
            self.pending.append(transfer)
            engine.set_poller(self.poll)
            self.poll()

    def poll(self) -> None:
        with self.lock:
            if self._is_polling:  # A finaliser has interrupted a poll.
                return
            self._is_polling = True
            try:
                for transfer in tuple(self.pending):
                    try:
                        transfer.done = transfer.advance()
                    except RuntimeError as error:
                        # Its traceback would keep the frames of whoever happened to poll alive.
                        transfer.error, transfer.done = error.with_traceback(None), True
                    if transfer.done:
                        self.pending.remove(transfer)
            finally:
                self._is_polling = False
            if not self.pending:
                engine.set_poller(None)

    def wait_until(self, condition: Callable[[], bool], seconds: float) -> bool:
        started = idle_since = time.monotonic()
        while not condition():
            before = time.monotonic()
            self.poll()
            if condition():
                break
            if before - started > seconds:
                return False
            now = time.monotonic()
            if now - before > _BUSY_SECONDS and now - idle_since > _SPIN_SECONDS:
                idle_since = (idle_since + now) / 2
            if now - idle_since < _SPIN_SECONDS:
                os.sched_yield()
            else:
                time.sleep(min((now - idle_since) / 32, _LONGEST_SLEEP))
        return True

    def wait_for(self, transfer: Transfer, seconds: float | None = None) -> None:
        limit = transfer.seconds if seconds is None else seconds
        if not self.wait_until(lambda: transfer.done, limit):
            self.is_broken |= seconds is None
            raise DistBackendError(f"{transfer.what} timed out after {limit:g} s")

    def deliver(self) -> None:
        """Write the results that have arrived, those of handles that were dropped too."""
        with self.lock:
            for work in tuple(self.undelivered):
                if work._transfer is None or work._transfer.done:
                    self.undelivered.remove(work)
                    work._deliver()


traffic = Traffic()


def seconds_in(timeout: timedelta | None, default: float) -> float:
    if timeout is None:
        return default
    if not isinstance(timeout, timedelta):
        raise TypeError(f"timeout must be a datetime.timedelta, not {type(timeout).__name__}")
    if timeout <= timedelta(0):
        raise ValueError(f"timeout must be positive, but is {timeout}")
    return timeout.total_seconds()


class Work:
    """An operation that was started with `async_op=True`, `isend` or `irecv`."""

    def __init__(
        self,
        transfer: Transfer | None,
        write: Callable[[], Any] | None = None,
        results: Sequence[Tensor] = (),
    ) -> None:
        self._transfer, self._write, self._results = transfer, write, list(results)
        self._error: Exception | None = None
        self._is_delivered = False
        traffic.undelivered.append(self)
        traffic.deliver()

    def _deliver(self) -> None:
        write, self._write, self._is_delivered = self._write, None, True
        self._error = None if self._transfer is None else self._transfer.error
        if write is not None and self._error is None:
            try:
                write()
            except Exception as error:  # It belongs to whoever waits for this operation.
                self._error = error

    def wait(self, timeout: timedelta | None = timedelta(0)) -> bool:
        """Return True once the results are written, or raise. Zero means the group's timeout."""
        seconds = None if timeout in (None, timedelta(0)) else seconds_in(timeout, 0)
        if (transfer := self._transfer) is not None:
            traffic.wait_for(transfer, seconds)
        traffic.deliver()
        if self._error is not None:
            raise self._error
        return True

    def is_completed(self) -> bool:
        """Whether the operation has ended, well or badly. Asking also moves it on."""
        traffic.poll()
        traffic.deliver()
        return self._is_delivered

    def is_success(self) -> bool:
        """Whether the operation has ended well."""
        return self.is_completed() and self._error is None

    def exception(self) -> Exception | None:
        """What `wait` would raise, if the operation has failed."""
        return self._error if self.is_completed() else None

    def result(self) -> list[Tensor]:
        """Wait, and return the tensors that were written."""
        self.wait()
        return list(self._results)

    def source_rank(self) -> int:
        """Wait, and return the rank that a received tensor came from."""
        self.wait()
        if self._transfer is None or self._transfer.source is None:
            raise RuntimeError("only the work of irecv has a source rank")
        return self._transfer.source
