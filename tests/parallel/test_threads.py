"""What reaches a replica's thread, and what comes back from it."""

import functools
import threading

import pytest

import cygrad as torch
from cygrad import nn
from cygrad.autograd import graph
from cygrad.nn.parallel import parallel_apply
from cygrad.utils.checkpoint import checkpoint

from .helpers import THREE, TWO, Calls, assert_close, mlp, outcome

PATIENCE = 120  # Seconds after which a thread that waits for another gives up.


def in_replicas(function):
    return parallel_apply([function] * 2, [()] * 2)


def test_replicas_run_at_once():
    barrier = threading.Barrier(2, timeout=PATIENCE)
    assert sorted(in_replicas(barrier.wait)) == [0, 1]


@pytest.mark.parametrize(
    ("block", "read"),
    [
        (torch.no_grad, torch.is_grad_enabled),
        (torch.inference_mode, lambda: torch.ones(1).is_inference()),
        (torch.autograd.detect_anomaly, torch.is_anomaly_enabled),
        (
            lambda: torch.autograd.set_multithreading_enabled(False),
            torch.autograd.is_multithreading_enabled,
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Anomaly")
def test_modes_reach_the_replicas(block, read):
    outside = read()
    with block():
        assert in_replicas(read) == [not outside] * 2
        assert read() is not outside
    assert in_replicas(read) == [outside] * 2


def test_saved_tensor_hooks_reach_the_replicas():
    x, threads = torch.ones(4, requires_grad=True), set()

    def pack(tensor):
        threads.add(threading.current_thread())
        return tensor * 0

    with graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        nn.DataParallel(Calls(lambda _, x: x.sin()), TWO)(x).sum().backward()
    assert (x.grad.tolist(), len(threads)) == ([1] * 4, 2)
    with graph.disable_saved_tensors_hooks("not here"), pytest.raises(RuntimeError, match="not h"):
        in_replicas(lambda: graph.save_on_cpu().__enter__())


def test_saved_tensors_may_be_written_to_where_the_caller_allows_it():
    x = torch.zeros(2, requires_grad=True)
    with graph.allow_mutation_on_saved_tensors():
        nn.DataParallel(Calls(lambda _, x: x.exp().mul_(3)), TWO)(x).sum().backward()
    assert x.grad.tolist() == [3, 3]


class Awkward(Exception):
    def __init__(self, code, *, detail):
        self.code, self.detail = code, detail


def test_the_first_replicas_own_exception_reaches_the_caller():
    third_failed = threading.Event()

    def fail(x):
        if x == 1:
            third_failed.wait(PATIENCE)
        if x == 2:
            third_failed.set()
        if x > 0:
            raise Awkward(int(x), detail="kept")

    with pytest.raises(Awkward, match="in replica 1 on device cpu") as caught:
        parallel_apply([fail] * 3, list(torch.arange(3)))
    assert (caught.value.code, caught.value.detail) == (1, "kept")
    assert caught.traceback[-1].name == "fail"
    with pytest.raises(AssertionError, match="inputs has length 1"):
        parallel_apply([fail] * 2, [()])


def test_random_numbers_do_not_depend_on_which_replica_draws_first():
    def draws(leader):
        done = threading.Event()

        def draw(number):
            assert number == leader or done.wait(PATIENCE)
            drawn = torch.rand(4).tolist()
            done.set()
            return tuple(drawn)

        return parallel_apply([draw] * 2, [0, 1])

    torch.manual_seed(1)
    first = [*draws(0), *draws(0)]
    torch.manual_seed(1)
    assert [*draws(1), *draws(1)] == first
    torch.manual_seed(2)
    assert len({*first, *draws(0)}) == 6


def test_a_model_that_draws_nothing_leaves_the_stream_alone():
    model = nn.DataParallel(mlp(), TWO)
    state = torch.get_rng_state()
    model(torch.ones(2, 3))
    assert torch.equal(torch.get_rng_state(), state)


def test_a_replica_saves_and_restores_its_own_stream():
    def twice():
        state, drawn = torch.get_rng_state(), torch.rand(3)
        torch.set_rng_state(state)
        return torch.equal(torch.rand(3), drawn)

    assert in_replicas(twice) == [True, True]


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("where", ["inside", "around", "both"])
def test_checkpoints_replay_dropout(where, reentrant):
    def seeded(model):
        torch.manual_seed(3)
        return *outcome(model, x), torch.rand(2)

    def checkpointed(inner):
        run = functools.partial(checkpoint, use_reentrant=reentrant)
        return Calls(lambda self, x: run(self.inner, x), inner=inner)

    layers = nn.Sequential(nn.Linear(3, 3), nn.Dropout(), mlp(), nn.Dropout())
    x = torch.randn(9, 3)
    model = nn.DataParallel(layers if where == "around" else checkpointed(layers), THREE)
    model = model if where == "inside" else checkpointed(model)
    assert_close(seeded(model), seeded(nn.DataParallel(layers, THREE)))


def test_replicas_take_turns_inside_a_checkpoint():
    def forward(_, x):
        threads.append(threading.current_thread())
        return x.sin()

    threads, x = [], torch.ones(2, requires_grad=True)
    checkpoint(nn.DataParallel(Calls(forward), TWO), x, use_reentrant=False).sum().backward()
    assert threads == [threading.current_thread()] * 4


@pytest.mark.parametrize(("cores", "pool"), [(1, 1), (2, 1), (6, 4)])
def test_the_pool_leaves_a_core_to_each_replica(cores, pool):
    before = torch.get_num_threads()
    torch.set_num_threads(cores)
    try:
        assert parallel_apply([torch.get_num_threads] * 3, [()] * 3) == [pool] * 3
        with pytest.raises(ZeroDivisionError):
            in_replicas(lambda: 1 / 0)
        assert torch.get_num_threads() == cores
    finally:
        torch.set_num_threads(before)
