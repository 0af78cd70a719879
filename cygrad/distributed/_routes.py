"""Collectives on flat tensors of our own, by three routes: MPI, NCCL, and none for a lone rank.

A route's `device` is where its tensors must be. Each call returns the transfer to wait for, if any.
`root` counts within the group, and `sizes` gives the elements of each rank.
"""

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

    def _reduction(self, flat: Tensor, op: str) -> tuple[Any, Any]:
        name = elements_of(flat)[1]
        return getattr(self._mpi, _MPI_TYPES.get(name, f"{name}_T")), getattr(self._mpi, op)

    def _start(self, what: str, call: str, tensors: Sequence[Tensor], *rest: Any) -> Transfer:
        method = getattr(self._channel.calls, call)
        return Collective(
            self._channel, what, lambda comm: method(comm, *map(self.memory, tensors), *rest)
        )

    def all_reduce(self, what: str, flat: Tensor, op: str) -> Transfer | None:
        return self._start(what, "all_reduce", [flat], *self._reduction(flat, op))

    def reduce(self, what: str, flat: Tensor, op: str, root: int) -> Transfer | None:
        return self._start(what, "reduce", [flat], *self._reduction(flat, op), root)

    def broadcast(self, what: str, flat: Tensor, root: int) -> Transfer | None:
        return self._start(what, "broadcast", [flat], root)

    def all_gather(self, what: str, whole: Tensor, part: Tensor, sizes: Sizes) -> Transfer | None:
        return self._start(what, "all_gather", [whole, part], [n * part.itemsize for n in sizes])

    def reduce_scatter(
        self, what: str, part: Tensor, whole: Tensor, sizes: Sizes, op: str
    ) -> Transfer | None:
        lengths, reduction = [n * part.itemsize for n in sizes], self._reduction(part, op)
        return self._start(what, "reduce_scatter", [part, whole], lengths, *reduction)

    def gather(self, what: str, whole: Tensor, part: Tensor, root: int) -> Transfer | None:
        lengths = [part.nbytes] * len(self._channel.ranks)
        return self._start(what, "gather", [whole, part], lengths, root)

    def scatter(self, what: str, part: Tensor, whole: Tensor, root: int) -> Transfer | None:
        lengths = [part.nbytes] * len(self._channel.ranks)
        return self._start(what, "scatter", [part, whole], lengths, root)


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
