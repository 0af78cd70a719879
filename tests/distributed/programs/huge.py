"""Operations on just over 2 GiB, which is more than Open MPI can count. It needs 10 GB."""

import numpy as np
from harness import TIMEOUT, run_checks

import cygrad as torch
import cygrad.distributed as dist

dist.init_process_group(timeout=TIMEOUT)
RANK, BYTES = dist.get_rank(), 2**31 + 8
MARKED = [0, 2**30 - 1, 2**30, 2**31, BYTES - 1]


def marked(size=BYTES):
    """Only rank 0 has the marks. Pages that nothing writes take no memory."""
    array = np.zeros(size, np.uint8)
    array[MARKED] = 0 if RANK else range(1, 6)
    return torch.from_numpy(array)


def check_broadcast():
    dist.broadcast(tensor := marked(), 0)
    return tensor[MARKED].tolist()


def check_send():
    (dist.recv if RANK else dist.send)(tensor := marked(), 1 - RANK)
    return tensor[MARKED].tolist()


def check_gather():
    """Through the channel, since tensors and their packed copies would take twice the memory."""
    channel, whole = dist.group.WORLD._channel, np.zeros(2 * BYTES, np.uint8)
    request = channel.calls.gather(channel.data, whole, own := marked().numpy(), [BYTES] * 2, 1)
    while not request.Test():
        pass
    return (whole if RANK else own)[MARKED].tolist()


run_checks(globals())
