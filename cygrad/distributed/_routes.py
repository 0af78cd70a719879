"""Collectives on flat tensors of our own, by three routes: MPI, NCCL, and none for a lone rank.

A route's `device` is where its tensors must be. Each call returns the transfer to wait for, if any.
`root` counts within the group, and `sizes` gives the elements of each rank.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad.distributed._channel import Channel, Collective
from cygrad.distributed._reductions import elements_of
from cygrad.distributed._work import Transfer, Work

Sizes = Sequence[int]
_MPI_TYPES = {"FLOAT32": "FLOAT", "FLOAT64": "DOUBLE"}
NCCL_OPERATIONS = ("SUM", "PROD", "MIN", "MAX")


class AloneRoute:
    """For a group of one, where every collective is a copy."""

    def __init__(self, device: cygrad.device) -> None:
        self.device = device

    def all_reduce(self, what: str, flat: Tensor, op: str) -> Transfer | None:
        return None

    def reduce(self, what: str, flat: Tensor, op: str, root: int) -> Transfer | None:
        return None

    def broadcast(self, what: str, flat: Tensor, root: int) -> Transfer | None:
        return None

    def all_gather(self, what: str, whole: Tensor, part: Tensor, sizes: Sizes) -> Transfer | None:
        whole.copy_(part)
        return None

    def reduce_scatter(
        self, what: str, part: Tensor, whole: Tensor, sizes: Sizes, op: str
    ) -> Transfer | None:
        part.copy_(whole)
        return None

    def gather(self, what: str, whole: Tensor, part: Tensor, root: int) -> Transfer | None:
        whole.copy_(part)
        return None

    def scatter(self, what: str, part: Tensor, whole: Tensor, root: int) -> Transfer | None:
        part.copy_(whole)
        return None


class MpiRoute:
    def __init__(self, channel: Channel) -> None:
        self.device, self._channel, self._mpi = cygrad.device("cpu"), channel, channel.job.mpi

    def memory(self, flat: Tensor) -> Any:
        """The bytes of a tensor, which the caller must keep alive."""
        return self._mpi.buffer.fromaddress(flat.data_ptr(), flat.nbytes)

    def _typed(self, flat: Tensor) -> list[Any]:
        count, name = elements_of(flat)
        return [self.memory(flat), count, getattr(self._mpi, _MPI_TYPES.get(name, f"{name}_T"))]

    def all_reduce(self, what: str, flat: Tensor, op: str) -> Transfer | None:
        def start(comm: Any) -> Any:
            return comm.Iallreduce(self._mpi.IN_PLACE, self._typed(flat), getattr(self._mpi, op))

        return Collective(self._channel, what, start)

    def reduce(self, what: str, flat: Tensor, op: str, root: int) -> Transfer | None:
        def start(comm: Any) -> Any:
            typed = self._typed(flat)
            buffers = (self._mpi.IN_PLACE, typed) if comm.rank == root else (typed, None)
            return comm.Ireduce(*buffers, getattr(self._mpi, op), root)

        return Collective(self._channel, what, start)

    def broadcast(self, what: str, flat: Tensor, root: int) -> Transfer | None:
        return Collective(self._channel, what, lambda comm: comm.Ibcast(self.memory(flat), root))

    def all_gather(self, what: str, whole: Tensor, part: Tensor, sizes: Sizes) -> Transfer | None:
        def start(comm: Any) -> Any:
            counts = [size * whole.itemsize for size in sizes]
            offsets = list(itertools.accumulate(counts[:-1], initial=0))
            target = [self.memory(whole), (counts, offsets), self._mpi.BYTE]
            return comm.Iallgatherv(self.memory(part), target)

        return Collective(self._channel, what, start)

    def reduce_scatter(
        self, what: str, part: Tensor, whole: Tensor, sizes: Sizes, op: str
    ) -> Transfer | None:
        def start(comm: Any) -> Any:
            counts = [size * (2 if whole.is_complex() else 1) for size in sizes]
            buffers = self._typed(whole), self._typed(part)
            return comm.Ireduce_scatter(*buffers, counts, getattr(self._mpi, op))

        return Collective(self._channel, what, start)

    def gather(self, what: str, whole: Tensor, part: Tensor, root: int) -> Transfer | None:
        def start(comm: Any) -> Any:
            return comm.Igather(self.memory(part), self.memory(whole), root)

        return Collective(self._channel, what, start)

    def scatter(self, what: str, part: Tensor, whole: Tensor, root: int) -> Transfer | None:
        def start(comm: Any) -> Any:
            return comm.Iscatter(self.memory(whole), self.memory(part), root)

        return Collective(self._channel, what, start)


class NcclRoute:
    """Queues on the default stream, after the kernels that made the data and before its readers.

    NCCL has no timeout, so a call is queued only once MPI has shown that every rank is making it.
    """

    def __init__(
        self, channel: Channel, device: cygrad.device, cuda: Any, unique_id: bytes
    ) -> None:
        self.device, self._channel, self._cuda = device, channel, cuda
        with cuda.Device(device.index):
            self._comm = cuda.nccl.NcclCommunicator(
                len(channel.ranks), unique_id, channel.data.rank
            )

    def _queue(self, what: str, call: str, source: Tensor, target: Tensor, *rest: int) -> None:
        Work(Collective(self._channel, f"{what} by NCCL")).wait()
        with self._cuda.Device(self.device.index):
            getattr(self._comm, call)(source.data_ptr(), target.data_ptr(), *rest, 0)

    def _reduction(self, flat: Tensor, op: str) -> tuple[int, int, int]:
        (count, name), nccl = elements_of(flat), self._cuda.nccl
        return count, getattr(nccl, f"NCCL_{name}"), getattr(nccl, f"NCCL_{op}")

    def all_reduce(self, what: str, flat: Tensor, op: str) -> None:
        self._queue(what, "allReduce", flat, flat, *self._reduction(flat, op))

    def reduce(self, what: str, flat: Tensor, op: str, root: int) -> None:
        self._queue(what, "reduce", flat, flat, *self._reduction(flat, op), root)

    def broadcast(self, what: str, flat: Tensor, root: int) -> None:
        self._queue(what, "broadcast", flat, flat, flat.nbytes, self._cuda.nccl.NCCL_UINT8, root)

    def all_gather(self, what: str, whole: Tensor, part: Tensor, sizes: Sizes) -> None:
        self._queue(what, "allGather", part, whole, part.nbytes, self._cuda.nccl.NCCL_UINT8)

    def reduce_scatter(self, what: str, part: Tensor, whole: Tensor, sizes: Sizes, op: str) -> None:
        self._queue(what, "reduceScatter", whole, part, *self._reduction(part, op))
