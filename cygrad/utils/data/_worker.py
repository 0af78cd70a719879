"""What runs in a loader's worker process.

A task is (epoch, keys), and its reply a header and a pickle. A worker replies in order.
"""

import contextlib
import multiprocessing
import os
import pickle
import queue
import random
import signal
import struct
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import cygrad
from cygrad.utils.data._fetch import Exhausted, Fetcher

# How often, in seconds, each side checks that the other is alive.
PULSE = 0.25
HEADER = struct.Struct("QB")  # The epoch, and one of these outcomes:
BATCH, FAILURE, END = range(3)


@dataclass(frozen=True)
class WorkerInfo:
    id: int
    num_workers: int
    seed: int
    dataset: Any


_this_worker: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a worker: its `id`, `num_workers`, `seed` and copy of the `dataset`. Elsewhere None."""
    return _this_worker


class Failure:
    """An exception in a form that always survives pickling."""

    def __init__(self, error: BaseException, worker: int) -> None:
        self._message = (
            f"Caught {type(error).__name__} in DataLoader worker process {worker}.\n"
            f"Original {''.join(traceback.format_exception(error))}"
        )
        try:
            self._kind = pickle.dumps(type(error))
        except Exception:
            self._kind = pickle.dumps(RuntimeError)

    def rebuilt(self) -> Exception:
        try:
            error = pickle.loads(self._kind)(_Verbatim(self._message))
        except Exception:
            return RuntimeError(self._message)
        ordinary = isinstance(error, Exception) and not isinstance(error, StopIteration)
        return error if ordinary else RuntimeError(self._message)


class _Verbatim(str):
    """A `KeyError` prints the repr of its message."""

    __repr__ = str.__str__


def serve(
    connection: Any, info: WorkerInfo, fetcher: Fetcher, setup: Callable[[int], Any] | None
) -> None:
    global _this_worker
    _this_worker = info
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the loader's process.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.register_at_fork(after_in_child=connection.close)  # Or it could outlive this process.
    cygrad.set_num_threads(1)
    cygrad.manual_seed(info.seed)
    random.seed(info.seed)
    np.random.seed(np.random.SeedSequence(info.seed).generate_state(4))

    # Threads do all the waiting on the connection, so neither side can block the other.
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(connection, tasks, os.getppid()), daemon=True).start()
    threading.Thread(target=_send, args=(connection, replies), daemon=True).start()
    broken = None
    try:
        if setup is not None:
            setup(info.id)
    except Exception as error:
        broken = Failure(error, info.id)
    current = None
    while task := tasks.get():
        epoch, keys = pickle.loads(task)
        if epoch != current:
            current = epoch
            fetcher.restart()
        try:
            outcome, value = (FAILURE, broken) if broken else (BATCH, fetcher.fetch(keys))
            body = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        except Exhausted:
            outcome, body = END, b""
        except Exception as error:
            outcome, body = FAILURE, pickle.dumps(Failure(error, info.id))
        replies.put(HEADER.pack(epoch, outcome) + body)


def _receive(connection: Any, tasks: "queue.SimpleQueue[bytes]", parent: int) -> None:
    # The first test misses a loader that died before `parent` was read, and the second one whose
    # other children are still running.
    loader = multiprocessing.parent_process()
    with contextlib.suppress(EOFError, OSError):
        while os.getppid() == parent and loader is not None and loader.is_alive():
            if connection.poll(PULSE):
                task = connection.recv_bytes()
                if not task:  # The loader is done, so what is still queued is not needed.
                    with contextlib.suppress(queue.Empty):
                        while True:
                            tasks.get_nowait()
                tasks.put(task)
    os._exit(0)  # Nobody is left to work for.


def _send(connection: Any, replies: "queue.SimpleQueue[bytes]") -> None:
    with contextlib.suppress(OSError):
        while True:
            connection.send_bytes(replies.get())
