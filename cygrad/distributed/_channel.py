"""A set of ranks with communicators of its own, and the transfers among them."""

import weakref
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from cygrad.distributed._job import Job
from cygrad.distributed._pieces import Calls
from cygrad.distributed._work import DistBackendError, Transfer, Work, traffic

_LABEL_BYTES = 96

Start = Callable[[Any], Any]  # Takes a communicator, and returns a request.


def _label(what: str) -> bytes:
    text = what.encode()
    if len(text) > _LABEL_BYTES:
        text = text[: _LABEL_BYTES - 12] + b"... %08x" % zlib.crc32(text)
    return text.ljust(_LABEL_BYTES)


def _free(job: Job, *communicators: Any) -> None:
    for each in communicators if job.is_usable else ():
        each.Free()


class Channel:
    """Its operations are matched in the order of the calls, whatever happens on other channels."""

    def __init__(
        self, job: Job, comm: Any, ranks: Sequence[int], key: tuple[int, ...], seconds: float
    ) -> None:
        self.job, self.data, self.labels = job, comm, comm.Dup()
        self.ranks, self.key, self.seconds = list(ranks), key, seconds
        self.calls = Calls(job.mpi)
        self.unstarted: deque[Collective] = deque()
        self.unposted: dict[int, deque[Receive]] = {}  # By tag.
        self._children = 0
        weakref.finalize(self, _free, job, self.data, self.labels).atexit = False

    def split(self, ranks: Sequence[int], seconds: float) -> "Channel | None":
        """A channel for those of this one's ranks that are listed. All of them must call this."""
        # The calls that make communicators have no timeout, so first see that everyone is here.
        Work(Collective(self, f"new_group({list(ranks)})")).wait()
        self._children += 1
        job = self.job
        if job.rank not in ranks:
            self.data.Split(job.mpi.UNDEFINED)
            return None
        comm = self.data.Split(0, ranks.index(job.rank))
        return Channel(job, comm, ranks, (*self.key, self._children), seconds)

    def drain(self, seconds: float) -> None:
        """Wait for the collectives that are under way here. Their errors are for their handles."""
        for each in tuple(traffic.pending):
            if isinstance(each, Collective) and each._channel is self:
                traffic.wait_for(each, seconds)

    def count(self, *event: Any) -> int:
        """Tally an event, and return how many there have been."""
        if not self.job.is_usable:
            raise DistBackendError("MPI has been shut down, or this process is a fork of a rank")
        self.job.tally[self.key, *event] += 1
        return self.job.tally[self.key, *event]

    def left_before(self, count: int, *event: Any) -> list[int]:
        """The ranks that have exited with fewer than `count` such events."""
        tallies = self.job.departed().items()
        return [r for r, tally in tallies if tally[self.key, *event] < count and r in self.ranks]


# MPI may still write to the buffers of a request that can never end, so they are kept.
_stuck: list[Transfer] = []


def _lose(transfer: Transfer, rank: int) -> DistBackendError:
    traffic.is_broken = True
    _stuck.append(transfer)
    return DistBackendError(f"{transfer.what} cannot finish, because rank {rank} has exited")


class Collective(Transfer):
    """The ranks first compare what they called, and data moves only if they agree.

    MPI answers a disagreement with a hang, an abort or a wrong result.
    """

    def __init__(self, channel: Channel, what: str, start: Start | None = None) -> None:
        self._channel, self._start = channel, start
        self.what, self.seconds = what, channel.seconds
        self._label = _label(what)
        self._labels = bytearray(_LABEL_BYTES * len(channel.ranks))
        self._is_started = False
        with traffic.lock:
            self._number = channel.count("collective")
            self._request = channel.labels.Iallgather(self._label, self._labels)
            channel.unstarted.append(self)
            traffic.add(self)

    def advance(self) -> bool:
        if not self._is_started:
            channel = self._channel
            if channel.unstarted[0] is not self:
                return False
            if not self._request.Test():
                if gone := channel.left_before(self._number, "collective"):
                    channel.unstarted.popleft()
                    raise _lose(self, gone[0])
                return False
            channel.unstarted.popleft()
            self._is_started = True
            self._compare_labels()
            if self._start is None:
                return True
            self._request = self._start(channel.data)
        if done := bool(self._request.Test()):
            self._start = None  # It holds the buffers.
        return done

    def _compare_labels(self) -> None:
        ranks = self._channel.ranks
        if self._labels == self._label * len(ranks):
            return
        callers: dict[str, int] = {}
        for position, rank in enumerate(ranks):
            label = self._labels[position * _LABEL_BYTES :][:_LABEL_BYTES]
            callers.setdefault(label.decode(errors="replace").rstrip(), rank)
        calls = "; ".join(f"rank {rank} is in {label}" for label, rank in callers.items())
        raise DistBackendError(f"the ranks disagree: {calls}")


class Send(Transfer):
    def __init__(self, channel: Channel, buffer: Any, peer: int, tag: int) -> None:
        self._channel, self._buffer, self._peer = channel, buffer, channel.ranks[peer]
        self.what, self.seconds = f"send to rank {self._peer}", channel.seconds
        with traffic.lock:
            self._number = channel.count("sent", self._peer)
            self._request = channel.calls.message(channel.data.Isend, buffer, peer, tag)
            traffic.add(self)

    def advance(self) -> bool:
        channel = self._channel
        if self._request.Test():
            return True
        if self._peer in channel.left_before(self._number, "received", channel.job.rank):
            raise _lose(self, self._peer)
        return False


class Receive(Transfer):
    """One from any rank first probes for a sender, and later ones with its tag wait behind it.

    Over TCP, MPICH 5.0 loses messages to a receive that is posted for `ANY_SOURCE`.
    """

    def __init__(self, channel: Channel, buffer: Any, peer: int | None, tag: int) -> None:
        job = channel.job
        self._channel, self._buffer, self._peer, self._tag = channel, buffer, peer, tag
        self._request: Any = None
        self._is_cancelled = False
        others = [rank for rank in channel.ranks if rank != job.rank]
        self._peers = others if peer is None else [channel.ranks[peer]]
        self.what = "recv" if peer is None else f"recv from rank {self._peers[0]}"
        self.seconds = channel.seconds
        with traffic.lock:
            channel.count("listened")
            channel.unposted.setdefault(tag, deque()).append(self)
            traffic.add(self)

    def _leave_queue(self) -> None:
        queues = self._channel.unposted
        queues[self._tag].remove(self)
        if not queues[self._tag]:
            del queues[self._tag]

    def _post(self, status: Any) -> None:
        channel, peer = self._channel, self._peer
        if self._is_cancelled:
            self._leave_queue()
            raise DistBackendError(f"{self.what} was cancelled")
        if channel.unposted[self._tag][0] is not self:
            return
        if peer is None and channel.data.Iprobe(channel.job.mpi.ANY_SOURCE, self._tag, status):
            peer = status.source
        if peer is not None:
            self._leave_queue()
            self._request = channel.calls.message(channel.data.Irecv, self._buffer, peer, self._tag)

    def _is_exhausted(self, peer: int) -> bool:
        channel, job = self._channel, self._channel.job
        received = job.tally[channel.key, "received", peer]
        return peer in channel.left_before(received + 1, "sent", job.rank)

    def advance(self) -> bool:
        mpi = self._channel.job.mpi
        status, size = mpi.Status(), len(self._buffer)
        try:
            if self._request is None:
                self._post(status)
            if self._request is None or not self._request.Test(status):
                if all(map(self._is_exhausted, self._peers)):
                    if self._request is None:
                        self._leave_queue()
                    raise _lose(self, self._peers[0])
                return False
            if status.Is_cancelled():
                raise DistBackendError(f"{self.what} was cancelled")
            arrived = status.Get_elements(mpi.BYTE)
        except mpi.Exception as error:
            if error.Get_error_class() != mpi.ERR_TRUNCATE:
                raise
            arrived = size + 1
        self.source = self._channel.ranks[status.source] if self._peers[1:] else self._peers[0]
        self._channel.count("received", self.source)
        if arrived != size:
            sent = "more" if arrived > size else arrived
            raise DistBackendError(f"{self.what} expected {size} bytes, but {sent} were sent")
        return True

    def cancel(self) -> None:
        with traffic.lock:
            self._is_cancelled = True
            if self._request is not None:
                self._request.Cancel()
        traffic.wait_for(self)
