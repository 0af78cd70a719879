"""The life of a rank: joining the job, and ending it in such a way that nobody waits for ever."""

import atexit
import contextlib
import faulthandler
import math
import os
import sys
import time
from collections import Counter
from typing import Any, NoReturn

from cygrad.distributed import _launch
from cygrad.distributed._work import DistBackendError, traffic

_LAST_CALL_SECONDS = 5.0  # How long a rank that has raised waits for the others to start.
_FLUSH_SECONDS = 0.2  # For the launcher to pass the last words on, before an abort stops it.


def _end_the_job(mpi: Any) -> NoReturn:
    mpi.COMM_WORLD.Abort(1)
    # MPICH only asks the launcher to stop this rank, which over a cut link it never hears.
    os._exit(1)


class Job:
    """This process among the others. It lasts from the first `init_process_group` to the exit."""

    def __init__(self, mpi: Any, owns_mpi: bool) -> None:
        self.mpi, self._owns_mpi, self._pid = mpi, owns_mpi, os.getpid()
        self.rank, self.size = mpi.COMM_WORLD.rank, mpi.COMM_WORLD.size
        self._control = mpi.COMM_WORLD.Dup()
        # The operations that this rank has taken part in. A rank that exits sends the others its
        # tally, from which they know, with no clock, which of theirs can never end.
        self.tally: Counter[Any] = Counter()
        self._departed: dict[int, Counter[Any]] = {}
        self._outer_hook, sys.excepthook = sys.excepthook, self._on_exception
        machine = mpi.COMM_WORLD.Split_type(mpi.COMM_TYPE_SHARED)
        self.local_rank, self.local_size = machine.rank, machine.size
        _launch.share_cores(machine.allgather(_launch.usable_cores()))
        machine.Free()

    @property
    def is_usable(self) -> bool:
        return os.getpid() == self._pid and not self.mpi.Is_finalized()

    def departed(self) -> dict[int, Counter[Any]]:
        """The tallies of the ranks that have exited."""
        while message := self._control.improbe():
            rank, tally = message.recv()
            self._departed[rank] = tally
        return self._departed

    def _on_exception(self, kind: Any, *details: Any) -> None:
        if kind is KeyboardInterrupt and self.is_usable:
            # A launcher that has lost a rank may leave the others one second to set the status.
            self._abort("was interrupted", pause=0)
        try:
            self._outer_hook(kind, *details)
        finally:
            if self.is_usable:
                self._abort("raised an exception")

    def _abort(self, reason: str, pause: float = _FLUSH_SECONDS) -> None:
        try:
            print(f"cygrad: rank {self.rank} {reason}; ending the job", file=sys.stderr, flush=True)
            sys.stdout.flush()
            time.sleep(pause)
        finally:
            _end_the_job(self.mpi)

    def leave(self) -> None:
        if not self.is_usable:
            return
        try:
            self._see_others_off()
        except BaseException as error:
            self._abort(f"could not finish ({error!r})")
        if self._owns_mpi:
            self.mpi.Finalize()

    def _see_others_off(self) -> None:
        if traffic.is_broken:
            raise DistBackendError("an earlier operation timed out or lost a rank")
        unfinished = list(traffic.pending)
        for transfer in unfinished:
            transfer.cancel()
        others = [rank for rank in range(self.size) if rank != self.rank]
        notes = [self._control.isend((self.rank, self.tally), rank) for rank in others]
        for transfer in unfinished:
            traffic.wait_for(transfer)
            if traffic.is_broken:
                raise transfer.error or DistBackendError("an operation lost a rank")
        # With no limit: rank 0 may well go on alone for hours, to evaluate or to save.
        traffic.wait_until(lambda: len(self.departed()) == len(others), math.inf)
        self.mpi.Request.Waitall(notes)


_job: Job | None = None


def _wait_for_every_rank_to_start(mpi: Any, seconds: float) -> None:
    # MPI holds the GIL here, so only faulthandler's thread can end the wait. It prints our name.
    faulthandler.dump_traceback_later(min(seconds, 1e6), exit=True, file=2)
    try:
        mpi.Init_thread()
    finally:
        faulthandler.cancel_dump_traceback_later()


def _load_mpi() -> Any:
    try:
        import mpi4py  # noqa: PLC0415

        if "mpi4py.MPI" not in sys.modules:
            mpi4py.rc.initialize = False
        from mpi4py import MPI  # noqa: PLC0415
    except (ImportError, RuntimeError) as error:
        raise RuntimeError(
            "this process was started as one of several, and cannot reach the others without "
            f"mpi4py and an MPI library ({error}): pip install 'cygrad[mpi]' mpich"
        ) from error
    return MPI


def join(seconds: float) -> Job | None:
    """The job that this process belongs to, or None if it is alone, which needs no MPI."""
    global _job
    if _job is not None:
        return _job
    expected = _launch.expected_size()
    if "mpi4py.MPI" in sys.modules or (_launch.is_launched() and expected != 1):
        mpi = _load_mpi()
        owns_mpi = not mpi.Is_initialized()
        if owns_mpi:
            _wait_for_every_rank_to_start(mpi, seconds)
        if mpi.COMM_WORLD.size > 1:
            _job = Job(mpi, owns_mpi)
            return _job
        if owns_mpi:
            atexit.register(mpi.Finalize)
    if expected not in (None, 1):
        raise RuntimeError(
            f"the environment says that {expected} processes were started, but MPI connects this "
            "one to no other. Start them with the mpiexec of the MPI library that mpi4py uses; "
            "torchrun and multiprocessing cannot start ranks"
        )
    return None


def guard_the_start() -> None:
    """Let a rank that raises before it has joined end the job, which the launcher may not do."""
    # The processes that a rank starts inherit its place, but also the RANK that it has published.
    if "RANK" in os.environ or _launch.announced().get("WORLD_SIZE", 1) == 1:
        return
    _launch.fail_when_told_to_quit()
    outer_hook, pid = sys.excepthook, os.getpid()

    def hook(*error: Any) -> None:
        outer_hook(*error)
        if _job is None and os.getpid() == pid:
            sys.stdout.flush()
            with contextlib.suppress(RuntimeError):  # With no MPI, nobody waits for this rank.
                _abort_unjoined(_load_mpi())

    sys.excepthook = hook


def _abort_unjoined(mpi: Any) -> None:
    if not mpi.Is_initialized():
        _wait_for_every_rank_to_start(mpi, _LAST_CALL_SECONDS)
    if not mpi.Is_finalized():
        time.sleep(_FLUSH_SECONDS)
        _end_the_job(mpi)


# Registered at import, so that it runs after the exit handlers of the program.
@atexit.register
def _leave() -> None:
    if _job is not None:
        _job.leave()
