"""A loader's side of its worker processes."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from multiprocessing.connection import wait
from typing import Any, Self

from cygrad.utils.data._collate import pin_batch
from cygrad.utils.data._fetch import Fetcher
from cygrad.utils.data._worker import END, FAILURE, HEADER, PULSE, WorkerInfo, serve

_GRACE = 1.0  # Seconds for workers to finish their batches before they are killed.
_NO_MORE = object()


def _stop(processes: list[Any], connections: list[Any], owner: int) -> None:
    if os.getpid() != owner:  # A forked copy.
        return
    for connection in connections:
        with contextlib.suppress(OSError):
            os.set_blocking(connection.fileno(), False)
            connection.send_bytes(b"")
    deadline = time.monotonic() + _GRACE
    for process in processes:
        process.join(max(deadline - time.monotonic(), 0))
        if process.is_alive():
            process.kill()
            process.join()
    for connection in connections:
        connection.close()


class WorkerIterator:
    """Deals keys to the workers in turn, and yields their batches."""

    def __init__(self, loader: Any, seed: int) -> None:
        self._timeout, self._in_order = loader.timeout, loader.in_order
        self._prefetch, self._persists = loader.prefetch_factor or 2, loader.persistent_workers
        self._processes: list[Any] = []
        self._connections: list[Any] = []
        self._close = weakref.finalize(self, _stop, self._processes, self._connections, os.getpid())
        self._epoch, self._pins = 0, loader._pins()
        self._awaited: deque[int] = deque()  # The worker of each task, oldest first.
        context = loader.multiprocessing_context or multiprocessing.get_context()
        fetcher = Fetcher(loader)
        try:
            for number in range(loader.num_workers):
                near, far = context.Pipe()
                self._connections.append(near)
                info = WorkerInfo(number, loader.num_workers, seed + number, loader.dataset)
                arguments = (far, info, fetcher, loader.worker_init_fn)
                process = context.Process(target=serve, args=arguments, daemon=True)
                with far:
                    process.start()
                self._processes.append(process)
        except BaseException:
            self._close()
            raise

    @property
    def is_open(self) -> bool:
        return self._close.alive

    def begin_epoch(self, keys: Iterator[Any], length: Callable[[], int]) -> None:
        self._keys, self._length = keys, length
        self._epoch += 1
        self._awaited.clear()
        for worker in [*range(len(self._processes))] * self._prefetch:
            self._assign(worker)

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        return self._length()

    def __next__(self) -> Any:
        while self._awaited:
            try:
                worker, message = self._receive()
            except BaseException:  # Perhaps half a message was read.
                self._awaited.clear()
                self._close()
                raise
            (epoch, outcome), body = HEADER.unpack_from(message), memoryview(message)[HEADER.size :]
            if epoch != self._epoch:  # Left over from an epoch that was cut short.
                continue
            self._awaited.remove(worker)
            if outcome != END:
                self._assign(worker)
                if outcome == FAILURE:
                    raise pickle.loads(body).rebuilt()
                return pin_batch(pickle.loads(body)) if self._pins else pickle.loads(body)
        if not self._persists:
            self._close()
        raise StopIteration

    def _assign(self, worker: int) -> None:
        keys = next(self._keys, _NO_MORE)
        if keys is not _NO_MORE:
            task = pickle.dumps((self._epoch, keys))
            self._awaited.append(worker)
            with contextlib.suppress(OSError):  # Waiting for the reply finds the cause.
                self._connections[worker].send_bytes(task)

    def _receive(self) -> tuple[int, bytes]:
        workers = [self._awaited[0]] if self._in_order else dict.fromkeys(self._awaited)
        by_connection = {self._connections[worker]: worker for worker in workers}
        deadline = time.monotonic() + (self._timeout or float("inf"))
        while not (ready := wait(by_connection, min(PULSE, max(deadline - time.monotonic(), 0)))):
            for worker, process in enumerate(self._processes):
                if not process.is_alive():
                    raise self._death_of(worker)
            if time.monotonic() >= deadline:
                raise RuntimeError(f"DataLoader timed out after {self._timeout} seconds")
        worker = next(by_connection[each] for each in by_connection if each in ready)
        try:
            return worker, self._connections[worker].recv_bytes()
        except (EOFError, OSError):
            raise self._death_of(worker) from None

    def _death_of(self, worker: int) -> RuntimeError:
        process = self._processes[worker]
        process.join(_GRACE)
        code = process.exitcode
        cause = f"exit code {code}"
        if code is not None and code < 0:
            cause = f"signal {-code} ({signal.strsignal(-code)})"
        return RuntimeError(
            f"DataLoader worker {worker} (pid {process.pid}) exited unexpectedly with {cause}"
        )
