"""CUDA tensors on the emulated GPUs: through the host, and through a mock of CuPy's NCCL.

The mock has CuPy's method names and argument order, and NCCL's constants. It follows only device
addresses, and carries the data by MPI. It shows that the calls are coherent, and nothing of NCCL.
"""

import copy
import ctypes
import sys
import types
from pathlib import Path

import numpy as np
from harness import TIMEOUT, digest, run_checks, same

import cygrad as torch
import cygrad.distributed as dist

sys.path.append(str(Path(__file__).parents[3]))
from tests.cuda import emulation
from tests.cuda.emulation import runtime

emulation.install()
dist.init_process_group(timeout=TIMEOUT)
RANK, SIZE = dist.get_rank(), dist.get_world_size()
MPI = sys.modules["mpi4py.MPI"]
TYPES = {"INT8": 0, "UINT8": 1, "INT32": 2, "INT64": 4, "FLOAT32": 7, "FLOAT64": 8}
OPS = ["SUM", "PROD", "MAX", "MIN"]
calls = []


def at(address, count, code):
    assert address >> 48 == runtime.TAG >> 48, "NCCL was given a host address"
    dtype = np.dtype({code: name for name, code in TYPES.items()}[code].lower())
    memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(address ^ runtime.TAG)
    return np.frombuffer(memory, dtype)


class NcclCommunicator:
    def __init__(self, ndev, commId, rank):
        assert (ndev, commId, rank, runtime.current_device()) == (SIZE, b"from 0", RANK, RANK)
        self.comm = MPI.COMM_WORLD.Dup()

    def allReduce(self, sendbuf, recvbuf, count, datatype, op, stream):
        calls.append("allReduce")
        source, target = at(sendbuf, count, datatype).copy(), at(recvbuf, count, datatype)
        self.comm.Allreduce(source, target, getattr(MPI, OPS[op]))

    def reduce(self, sendbuf, recvbuf, count, datatype, op, root, stream):
        calls.append("reduce")
        source, target = at(sendbuf, count, datatype).copy(), at(recvbuf, count, datatype)
        self.comm.Reduce(source, target, getattr(MPI, OPS[op]), root)

    def broadcast(self, sendbuff, recvbuff, count, datatype, root, stream):
        calls.append("broadcast")
        at(recvbuff, count, datatype)[:] = self.comm.bcast(at(sendbuff, count, datatype), root)

    def allGather(self, sendbuf, recvbuf, count, datatype, stream):
        calls.append("allGather")
        self.comm.Allgather(at(sendbuf, count, datatype), at(recvbuf, count * SIZE, datatype))

    def reduceScatter(self, sendbuf, recvbuf, recvcount, datatype, op, stream):
        calls.append("reduceScatter")
        source, target = at(sendbuf, recvcount * SIZE, datatype), at(recvbuf, recvcount, datatype)
        self.comm.Reduce_scatter_block(source, target, getattr(MPI, OPS[op]))


def install_nccl(available):
    nccl = types.ModuleType("cupy.cuda.nccl")
    vars(nccl).update({f"NCCL_{name}": code for name, code in TYPES.items()})
    vars(nccl).update({f"NCCL_{name}": code for code, name in enumerate(OPS)})
    nccl.available, nccl.NcclCommunicator = available, NcclCommunicator
    nccl.get_unique_id = lambda: b"from %d" % RANK
    sys.modules[nccl.__name__] = sys.modules["cupy.cuda"].nccl = nccl
    runtime.Device.pci_bus_id = property(lambda self: f"0000:0{self.id}:00.0")


def exercise(group, device):
    """Return the NCCL calls that were made."""
    calls.clear()
    for dtype in torch.float32, torch.float16, torch.complex64:
        own = torch.full((2, 3), RANK + 1, dtype=dtype).to(device).t()
        whole = torch.zeros(SIZE, 3, 2, dtype=dtype).to(device)
        dist.all_gather_into_tensor(whole, own, group)
        same(whole[:, 2, 1], [1, 2])
        dist.all_reduce(own, group=group, async_op=True).wait()
        same(own, 3)
        dist.reduce_scatter_tensor(own, whole, group=group)
        same(own, 2 * RANK + 2)
        dist.reduce(own, 1, group=group)
        same(own, [2, 6][RANK])
        dist.broadcast(own, 1, group)
        same(own, 6)
    own = torch.tensor([RANK + 1], dtype=torch.int16).to(device)
    dist.all_reduce(own, group=group)
    (dist.recv if RANK else dist.send)(own.add_(RANK), 1 - RANK, group)
    same(own, 3)
    net = torch.nn.Linear(3, 2).to(device)
    model = torch.nn.parallel.DistributedDataParallel(net, [device], process_group=group)
    alone, x = copy.deepcopy(net).cpu(), torch.arange(6.0).view(2, 3)
    model(x[RANK]).square().sum().backward()
    (alone(x).square().sum() / 2).backward()
    assert net.weight.grad.device == net.weight.device
    assert torch.allclose(net.weight.grad.cpu(), alone.weight.grad, atol=1e-4)
    return sorted(set(calls)), digest([net.weight.grad])


def check_through_the_host():
    install_nccl(RANK == 0)
    assert not exercise(dist.new_group(), f"cuda:{RANK}")[0]
    install_nccl(True)
    assert not exercise(dist.new_group(backend="gloo"), f"cuda:{RANK}")[0]
    assert not exercise(dist.new_group(backend="nccl"), "cuda:0")[0]  # They share a GPU.


def check_through_nccl():
    install_nccl(True)
    made, gradient = exercise(None, f"cuda:{RANK}")
    assert made == ["allGather", "allReduce", "broadcast", "reduce", "reduceScatter"]
    return gradient


def check_with_the_gpu_as_the_default_device():
    install_nccl(True)
    torch.cuda.set_device(RANK)
    with torch.device("cuda"):
        for backend in "gloo", "nccl":
            net, group = torch.nn.Linear(3, 2), dist.new_group(backend=backend)
            model = torch.nn.parallel.DistributedDataParallel(net, process_group=group)
            model(torch.full((3,), float(RANK))).sum().backward()
            same(net.weight.grad, 0.5)
            assert net.weight.grad.device.index == RANK
        objects = [RANK]
        (dist.recv_object_list if RANK else dist.send_object_list)(objects, 1 - RANK)
        assert objects == [0]


run_checks(globals())
