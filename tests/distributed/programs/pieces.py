"""Every operation on more bytes than MPI takes in one call, with that limit lowered."""

from harness import TIMEOUT, raises, run_checks, same

import cygrad as torch
import cygrad.distributed as dist
from cygrad.distributed import _pieces

dist.init_process_group(timeout=TIMEOUT)
RANK, SIZE = dist.get_rank(), dist.get_world_size()
LIMIT = _pieces.MOST_BYTES = 64


class Limited:
    """A communicator that refuses a large count, as Open MPI's does."""

    def __init__(self, comm):
        self.comm = comm

    def __getattr__(self, name):
        found = getattr(self.comm, name)

        def call(*arguments):
            for each in arguments:
                buffer, *rest = each if isinstance(each, list) and each else [each]
                if hasattr(buffer, "__len__") and rest[:1] != [1]:
                    assert memoryview(buffer).nbytes <= LIMIT, name
            return found(*arguments)

        return call if name.startswith("I") else found


channel = dist.group.WORLD._channel
channel.data = Limited(channel.data)


def part(rank, count=37):
    return torch.arange(count, dtype=torch.float32) * (rank + 1)


def check_broadcast_and_reductions():
    total = sum(map(part, range(SIZE)))
    for operation, expected in [
        (lambda x: dist.broadcast(x, 1), part(1)),
        (dist.all_reduce, total),
        (lambda x: dist.reduce(x, 1), total if RANK == 1 else part(RANK)),
    ]:
        own = part(RANK) * (1 + 2j)
        operation(own)
        same(own, expected * (1 + 2j))


def check_gathering_and_scattering():
    for counts in [37] * SIZE, [50, 0, 3][:SIZE], [16] * SIZE:
        wanted = list(map(part, range(SIZE), counts))
        parts = [torch.zeros(count) for count in counts]
        dist.all_gather(parts, wanted[RANK])
        same(torch.cat(parts), torch.cat(wanted))
        own = torch.zeros(counts[RANK])
        dist.reduce_scatter(own, wanted)
        same(own, SIZE * wanted[RANK])
    parts = [torch.zeros(37) for _ in range(SIZE)] if RANK == 1 else None
    dist.gather(part(RANK), parts, 1)
    own = torch.zeros(37)
    dist.scatter(own, parts and parts[::-1], 1)
    same(own, part(SIZE - 1 - RANK))


def check_objects():
    texts = [str(rank) * 100 * rank for rank in range(SIZE)]
    found, one = [None] * SIZE, [None]
    dist.all_gather_object(found, texts[RANK])
    assert found == texts
    found = [None] * SIZE if RANK == 0 else None
    dist.gather_object(texts[RANK], found)
    assert found == (texts if RANK == 0 else None)
    dist.scatter_object_list(one, found)
    assert one == [texts[RANK]]
    dist.broadcast_object_list(one, 1)
    assert one == [texts[1]]


def check_messages():
    own = torch.zeros(37)
    if RANK == 0:
        for count in 37, 36, 38:
            dist.send(part(0, count), 1)
    if RANK == 1:
        dist.recv(own, 0)
        same(own, part(0))
        for sent in "144", "more":
            with raises(dist.DistBackendError, f"expected 148 bytes, but {sent}"):
                dist.recv(own, 0)


run_checks(globals())
