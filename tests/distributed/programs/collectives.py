import functools
import os
import sys
import warnings
from datetime import timedelta

import numpy as np
from harness import TIMEOUT, raises, run_checks, same

import cygrad as torch
import cygrad.distributed as dist
from cygrad.distributed import ReduceOp

if os.environ.get("WITHOUT_MPI4PY"):
    sys.modules["mpi4py"] = None
ANNOUNCED = os.environ.get("RANK")
with raises(ValueError, "init_process_group"):
    dist.get_rank()
dist.init_process_group("gloo", init_method="env://", timeout=TIMEOUT)
RANK, SIZE = dist.get_rank(), dist.get_world_size()
RANKS, LAST = range(SIZE), SIZE - 1
LOCAL = int(os.environ.get("RANKS_PER_HOST", SIZE))
DTYPES = "bool uint8 int8 int16 int32 int64 float16 float32 float64 complex64 complex128"


def values(rank, dtype="float32", shape=(2, 3)):
    rng = np.random.default_rng(rank)
    found = rng.integers(0, 2 if dtype == "bool" else 5, shape)
    return np.asarray(found + 1j * rank if "complex" in dtype else found).astype(dtype)


def strided(array):
    """A tensor of these values with gaps between them, in the reverse order of dims."""
    tensor = torch.tensor(array)
    spread = torch.zeros(*array.shape[::-1], 2, dtype=tensor.dtype)[..., 0]
    return spread.permute(tuple(reversed(range(array.ndim)))).copy_(tensor)


def blanks(dtype="float32", shape=(2, 3)):
    return [strided(np.zeros(shape, dtype)) for _ in RANKS]


def check_environment():
    assert (str(RANK) if SIZE > 1 else None) == ANNOUNCED
    names = "RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"
    assert [int(os.environ[name]) for name in names] == [RANK, RANK % LOCAL, SIZE, LOCAL]
    assert dist.is_initialized() and dist.get_backend() == "gloo"
    return SIZE


def check_cores_are_shared():
    import scipy.linalg  # noqa: F401  Its BLAS is loaded after the group was made.
    from threadpoolctl import threadpool_info

    share = max(1, len(os.sched_getaffinity(0)) // LOCAL)
    assert torch.get_num_threads() == share
    assert 0 < max(pool["num_threads"] for pool in threadpool_info()) <= share


def check_gradients_do_not_pass_in_silence():
    x = torch.ones(2, requires_grad=True)
    summed, largest = x * 2, x * 3
    earlier = largest + 1
    dist.all_reduce(summed)
    dist.all_reduce(largest, ReduceOp.MAX)
    with warnings.catch_warnings(record=True, action="always") as caught:
        (summed + earlier).sum().backward(retain_graph=True)
    assert (x.grad.tolist(), len(caught)) == ([5, 5], SIZE > 1)
    if SIZE > 1:
        with raises(RuntimeError, "overwrote"):
            largest.sum().backward()


def check_reductions():
    exact = {"SUM": np.add, "PRODUCT": np.multiply, "MIN": np.minimum, "MAX": np.maximum}
    bitwise = {"BAND": np.bitwise_and, "BOR": np.bitwise_or, "BXOR": np.bitwise_xor}
    for dtype in DTYPES.split():
        kind = np.dtype(dtype).kind
        ops = {"c": {"SUM": np.add}, "f": exact}.get(kind, exact | bitwise)
        for name, combine in ops.items():
            expected = functools.reduce(combine, [values(rank, dtype) for rank in RANKS])
            everywhere, at_last = strided(values(RANK, dtype)), strided(values(RANK, dtype))
            assert dist.all_reduce(everywhere, ReduceOp[name]) is None
            dist.reduce(at_last, LAST, ReduceOp[name])
            same(everywhere, expected)
            same(at_last, expected if RANK == LAST else values(RANK, dtype))
    large = torch.full((3,), 60000.0, dtype=torch.float16)
    dist.all_reduce(large, ReduceOp.AVG)
    same(large, 60000.0)


def check_large_reductions_in_place():
    shape, total = (2, 1 << 14), sum(RANKS)
    for mode in torch.enable_grad, torch.inference_mode:
        for op, expected in (ReduceOp.SUM, total), (ReduceOp.AVG, total / SIZE):
            with mode():
                whole = torch.full((3, *shape), float(RANK))
            dist.all_reduce(whole[1], op)
            same(whole[1], expected)
            same(whole[::2], RANK)
    weight = torch.nn.Parameter(torch.ones(shape))
    saved = weight.square().sum()
    dist.all_reduce(weight)
    same(weight, SIZE)
    with raises(RuntimeError, "modified by an inplace"):
        saved.backward()
    constant = np.ones(shape)
    constant.flags.writeable = False
    with warnings.catch_warnings(action="ignore"), raises(RuntimeError, "read-only"):
        dist.all_reduce(torch.from_numpy(constant))
    assert (constant == 1).all()


def check_movements():
    for dtype in DTYPES.split():
        for shape in (2, 3), (), (0, 2):
            everyones = [values(rank, dtype, shape) for rank in RANKS]
            own, gathered, at_last = (
                strided(everyones[RANK]),
                *map(blanks, [dtype] * 2, [shape] * 2),
            )
            whole = strided(np.zeros((SIZE, *shape), dtype))
            dist.all_gather(gathered, own)
            dist.all_gather_into_tensor(whole, own)
            dist.gather(own, at_last if RANK == LAST else None, LAST)
            same(torch.stack(gathered), everyones)
            same(whole, everyones)
            same(torch.stack(at_last), everyones if RANK == LAST else 0)
            dist.broadcast(own, LAST)
            same(own, everyones[LAST])
            dist.scatter(own, None if RANK else gathered)
            same(own, everyones[RANK])
            total = functools.reduce(np.add, [everyones[RANK]] * SIZE)
            dist.reduce_scatter(gathered[0], gathered)
            dist.reduce_scatter_tensor(own, whole)
            same(gathered[0], total)
            same(own, total)


def check_uneven_parts():
    parts = [torch.zeros(rank + 1) for rank in RANKS]
    dist.all_gather(parts, torch.full((RANK + 1,), RANK + 1.0))
    own = torch.zeros(RANK + 1)
    dist.reduce_scatter(own, parts, ReduceOp.AVG)
    assert [part.tolist() for part in parts] == [[rank + 1] * (rank + 1) for rank in RANKS]
    same(own, RANK + 1)


def check_writes_raise_versions():
    weight = torch.ones(3, requires_grad=True)
    loss = (weight * weight).sum()
    dist.all_reduce(weight)
    assert weight.is_leaf and weight.tolist() == [SIZE] * 3
    with raises(RuntimeError, "modified|inplace|in-place"):
        loss.backward()
    with torch.inference_mode():
        inferred = torch.ones(2)
        work = dist.all_reduce(inferred, ReduceOp.AVG, async_op=True)
    work.wait()
    same(inferred, 1)
    with raises(RuntimeError, "."):
        dist.all_reduce(torch.ones(1).expand(3))


def check_async():
    tensors = [torch.full((100_000,), float(RANK + n)) for n in range(4)]
    works = [dist.all_reduce(each, async_op=True) for each in tensors]
    while not works[3].is_completed():
        pass
    for n in reversed(range(4)):
        assert works[n].wait() and works[n].is_success() and works[n].exception() is None
        same(works[n].result()[0], sum(RANKS) + n * SIZE)
    dropped = torch.ones(100_000)
    dist.all_reduce(dropped, async_op=True)
    dist.barrier()
    same(dropped, SIZE)


def check_messages():
    if SIZE == 1:
        with raises(ValueError, "itself"):
            dist.send(torch.ones(1), 0)
        return
    after, before = (RANK + 1) % SIZE, (RANK - 1) % SIZE
    for dtype, shape in ("complex64", (2, 3)), ("bool", ()), ("int8", (0,)), ("f8", (300, 300)):
        sends = [dist.isend(strided(values(RANK + n, dtype, shape)), after, tag=n) for n in (0, 1)]
        first, second = blanks(dtype, shape)[:2]
        assert dist.recv(second, tag=1) == before
        dist.irecv(first, before).wait()
        assert all(work.wait() for work in sends)
        same(first, values(before, dtype, shape))
        same(second, values(before + 1, dtype, shape))
    if RANK == 0:
        dist.send(torch.ones(2), 1)
        dist.send(torch.ones(4), 1)
        dist.send_object_list([{"a": 1}, None], 1)
    elif RANK == 1:
        for sent in "8", "more":
            with raises(RuntimeError, f"expected 12 bytes, but {sent} were"):
                dist.recv(torch.zeros(3), 0)
        objects = [0, 0]
        assert dist.recv_object_list(objects) == 0 and objects == [{"a": 1}, None]


def check_many_messages_from_any_rank():
    after, before = (RANK + 1) % SIZE, (RANK - 1) % SIZE
    for n in range(60 * (SIZE > 1)):
        sent = [torch.full(((1, 0, 12, 50_000)[n % 4],), float(k)) for k in range(3)]
        rooms = [torch.empty_like(each) for each in sent]
        sends = [dist.isend(sent[0], after, tag=8)]
        works = [dist.irecv(rooms[1], tag=7), dist.irecv(rooms[2], before, tag=7)]
        sends += [dist.isend(each, after, tag=7) for each in sent[1:]]
        assert dist.recv(rooms[0], tag=8) == before
        assert all(work.wait() for work in [*reversed(works), *sends])
        assert all(map(torch.equal, rooms, sent))


def check_objects():
    own, everyones = {"rank": "x" * RANK}, [{"rank": "x" * rank} for rank in RANKS]
    gathered, at_last, first, pair = [None] * SIZE, [None] * SIZE, [None], [own, torch.tensor(RANK)]
    dist.all_gather_object(gathered, own)
    dist.gather_object(own, at_last if RANK == LAST else None, LAST)
    dist.scatter_object_list(first, everyones if RANK == LAST else None, LAST)
    dist.broadcast_object_list(pair, LAST)
    assert gathered == everyones and first == [own]
    assert at_last == (everyones if RANK == LAST else [None] * SIZE)
    assert pair[0] == everyones[LAST] and pair[1].item() == LAST


def check_groups():
    members = sorted({0, LAST}, reverse=True)
    ends, own = dist.new_group(members, sort_ranks=False), torch.tensor([RANK + 1])
    if RANK in members:
        assert dist.get_rank(ends) == members.index(RANK)
        assert dist.get_process_group_ranks(ends) == members
        dist.all_reduce(own, group=ends)
        same(own, sum(members) + len(members))
        dist.broadcast(own.fill_(RANK), group_src=0, group=ends)
        same(own, LAST)
        dist.destroy_process_group(ends)
        with raises(ValueError, "destroyed"):
            dist.barrier(ends)
    else:
        assert dist.get_rank(ends) == dist.get_world_size(ends) == -1
        with warnings.catch_warnings(record=True) as caught:
            dist.all_reduce(own, group=ends)
        assert len(caught) == 1 and own.item() == RANK + 1


def check_disagreements_lose_nothing():
    own = torch.ones(4)
    calls = {
        "rank 0 is in all_reduce.SUM. of 4 float32; rank 1 is in .* 3 float32": lambda: (
            dist.all_reduce(own[:3] if RANK else own)
        ),
        "4 int32": lambda: dist.all_reduce(own.int() if RANK else own, async_op=True).wait(),
        "from rank 1": lambda: dist.broadcast(own, RANK),
        "barrier": lambda: dist.barrier() if RANK else dist.all_reduce(own),
        "new_group": lambda: dist.new_group([RANK]),
    }
    for pattern, call in calls.items() if SIZE > 1 else ():
        with raises(dist.DistBackendError, pattern):
            call()
    dist.all_reduce(own)
    same(own, SIZE)


def check_a_wait_can_be_resumed():
    if RANK == 0 and SIZE > 1:
        work = dist.irecv(own := torch.zeros(1), 1)
        with raises(RuntimeError, "recv from rank 1 timed out"):
            work.wait(timedelta(seconds=0.01))
    dist.barrier()
    if RANK == 1:
        dist.send(torch.ones(1), 0)
    elif RANK == 0 and SIZE > 1:
        assert work.wait() and own.item() == 1


def check_bad_arguments():
    one = torch.ones(1)
    for kind, pattern, call in (
        (TypeError, "Tensor", lambda: dist.all_reduce([1])),
        (TypeError, "ReduceOp", lambda: dist.all_reduce(one, "sum")),
        (TypeError, "ProcessGroup", lambda: dist.barrier("all")),
        (ValueError, "complex", lambda: dist.all_reduce(one.cfloat(), ReduceOp.MAX)),
        (RuntimeError, "BAND", lambda: dist.all_reduce(one, ReduceOp.BAND)),
        (ValueError, "not in the group", lambda: dist.broadcast(one, SIZE)),
        (ValueError, "either", lambda: dist.broadcast(one)),
        (RuntimeError, "ranks", lambda: dist.all_gather([], one)),
        (ValueError, "float64", lambda: dist.all_gather([one.double()] * SIZE, one)),
        (RuntimeError, "elements", lambda: dist.all_gather_into_tensor(torch.ones(9), one)),
        (ValueError, "distinct", lambda: dist.new_group([0, 0])),
        (ValueError, "already", dist.init_process_group),
    ):
        with raises(kind, pattern):
            call()


def check_starting_again():
    dist.destroy_process_group()
    assert not dist.is_initialized()
    for kind, options in (
        (ValueError, {"backend": "ucc"}),
        (ValueError, {"world_size": SIZE + 1}),
        (TypeError, {"timeout": 3}),
        (NotImplementedError, {"init_method": "file:///nowhere"}),
    ):
        with raises(kind, next(iter(options))):
            dist.init_process_group(**options)
    dist.init_process_group("nccl", rank=RANK, world_size=SIZE, timeout=TIMEOUT)
    dist.all_reduce(own := torch.ones(1), group=dist.group.WORLD)
    same(own, SIZE)


run_checks(globals())
