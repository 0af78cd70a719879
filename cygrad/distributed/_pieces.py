"""MPI's calls on buffers of any size. Open MPI counts in 32 bits, so a large one goes in pieces.

Each function takes a communicator, and returns a request. `lengths` has the bytes of each rank's
part of `whole`, and all ranks must give the same.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

MOST_BYTES = 1 << 30  # In one call. It is a multiple of the size of every element.


class Requests:
    def __init__(self, mpi: Any, requests: list[Any]) -> None:
        self._mpi, self._requests = mpi, requests

    def Test(self) -> bool:
        return bool(self._mpi.Request.Testall(self._requests))


def _windows(size: int) -> list[slice]:
    return [slice(start, start + MOST_BYTES) for start in range(0, size or 1, MOST_BYTES)]


class Calls:
    def __init__(self, mpi: Any) -> None:
        self._mpi = mpi

    def _joined(self, requests: list[Any]) -> Any:
        return requests[0] if len(requests) == 1 else Requests(self._mpi, requests)

    def _pieces(self, buffer: Any) -> list[Any]:
        memory = self._mpi.buffer(buffer)
        return [memory[window] for window in _windows(len(memory))]

    def _shares(
        self, comm: Any, whole: Any, own: Any, lengths: Sequence[int]
    ) -> Iterator[tuple[Any, Any, list[int]]]:
        """For each piece of the whole: that with its layout, this rank's share, and all counts."""
        bounds = list(itertools.accumulate(lengths, initial=0))
        own, start = self._mpi.buffer(own), bounds[comm.rank]
        for window in _windows(bounds[-1]):
            edges = [min(max(bound, window.start), window.stop) for bound in bounds]
            counts = [stop - begin for begin, stop in itertools.pairwise(edges)]
            layout = counts, [edge - window.start for edge in edges[:-1]]
            piece = (
                None if whole is None else [self._mpi.buffer(whole)[window], layout, self._mpi.BYTE]
            )
            first = min(max(window.start - start, 0), len(own))
            yield piece, own[first : first + counts[comm.rank]], counts

    def broadcast(self, comm: Any, buffer: Any, root: int) -> Any:
        return self._joined([comm.Ibcast(each, root) for each in self._pieces(buffer)])

    def all_reduce(self, comm: Any, buffer: Any, kind: Any, op: Any) -> Any:
        here, pieces = self._mpi.IN_PLACE, self._pieces(buffer)
        return self._joined([comm.Iallreduce(here, [each, kind], op) for each in pieces])

    def reduce(self, comm: Any, buffer: Any, kind: Any, op: Any, root: int) -> Any:
        pieces = [[each, kind] for each in self._pieces(buffer)]
        pairs = [(self._mpi.IN_PLACE, x) if comm.rank == root else (x, None) for x in pieces]
        return self._joined([comm.Ireduce(*pair, op, root) for pair in pairs])

    def all_gather(self, comm: Any, whole: Any, own: Any, lengths: Sequence[int]) -> Any:
        shares = self._shares(comm, whole, own, lengths)
        return self._joined([comm.Iallgatherv(share, piece) for piece, share, _ in shares])

    def gather(self, comm: Any, whole: Any, own: Any, lengths: Sequence[int], root: int) -> Any:
        shares = self._shares(comm, whole if comm.rank == root else None, own, lengths)
        return self._joined([comm.Igatherv(share, piece, root) for piece, share, _ in shares])

    def scatter(self, comm: Any, own: Any, whole: Any, lengths: Sequence[int], root: int) -> Any:
        shares = self._shares(comm, whole if comm.rank == root else None, own, lengths)
        return self._joined([comm.Iscatterv(piece, share, root) for piece, share, _ in shares])

    def reduce_scatter(
        self, comm: Any, own: Any, whole: Any, lengths: Sequence[int], kind: Any, op: Any
    ) -> Any:
        return self._joined(
            [
                comm.Ireduce_scatter(
                    [piece[0], kind], [share, kind], [n // kind.size for n in counts], op
                )
                for piece, share, counts in self._shares(comm, whole, own, lengths)
            ]
        )

    def message(self, start: Any, buffer: Any, peer: int, tag: int) -> Any:
        """`start` is a send or a receive. One message, since the peer may expect another size."""
        if len(buffer) <= MOST_BYTES:
            return start(buffer, peer, tag)
        starts = range(0, len(buffer), MOST_BYTES)
        counts = [min(MOST_BYTES, len(buffer) - each) for each in starts]
        kind = self._mpi.BYTE.Create_hindexed(counts, starts).Commit()
        try:
            return start([buffer, 1, kind], peer, tag)
        finally:
            kind.Free()
