import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import cygrad as torch
from cygrad.utils.data import DataLoader, IterableDataset, TensorDataset, get_worker_info


class Calls:
    def __init__(self, function, length=6):
        self.function, self.length = function, length

    def __getitem__(self, index):
        return self.function(index)

    def __len__(self):
        return self.length


class Uneven(IterableDataset):
    def __iter__(self):
        return iter([[0, 1, 2, 3, 4], [10]][get_worker_info().id])


def loader(dataset, **options):
    return DataLoader(dataset, **{"num_workers": 2, "multiprocessing_context": "fork", **options})


def lists(batches):
    return [batch.tolist() for batch in batches]


@pytest.fixture(autouse=True)
def no_worker_is_left():
    yield
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_workers_give_the_same_batches(context):
    def epoch(**options):
        torch.manual_seed(0)
        batches = DataLoader(TensorDataset(torch.arange(20)), 3, shuffle=True, **options)
        return [batch.tolist() for (batch,) in batches], torch.rand(1).item()

    assert epoch(num_workers=2, multiprocessing_context=context) == epoch()


def test_large_tasks_and_batches_do_not_block_each_other():
    batches = loader(np.arange(900_000), batch_size=150_000, collate_fn=np.array, timeout=30)
    assert sum(len(batch) for batch in batches) == 900_000


def test_streams_interleave_until_each_ends():
    assert lists(loader(Uneven(), batch_size=2)) == [[0, 1], [10], [2, 3], [4]]


def test_each_worker_and_epoch_has_its_own_random_numbers():
    batches = loader(Calls(lambda _: [np.random.rand(), torch.rand(1).item()], 2), batch_size=None)
    assert len({number for _ in range(2) for pair in batches for number in pair}) == 8


def test_persistent_workers_start_afresh_after_a_broken_epoch():
    batches = loader(Calls(lambda i: (i, os.getpid())), batch_size=None, persistent_workers=True)
    _, pid = next(iter(batches))
    assert [index for index, _ in batches] == list(range(6))
    assert next(iter(batches)) == [0, pid]


def test_out_of_order_batches_pass_a_slow_one():
    released = multiprocessing.get_context("fork").Event()
    batches = iter(loader(Calls(lambda i: i or released.wait(30) * 0), in_order=False))
    first = next(batches).tolist()
    released.set()
    assert (first, sorted(lists(batches))) == ([1], [[0], [2], [3], [4], [5]])


def test_an_exception_arrives_in_its_place_and_the_epoch_goes_on():
    batches = iter(loader(Calls(lambda i: {0: 0, 2: 2}[i], 3)))
    assert next(batches).tolist() == [0]
    with pytest.raises(KeyError, match=r"(?s)worker process 1.*<lambda>"):
        next(batches)
    assert lists(batches) == [[2]]


def raise_local_error(_):
    class Local(Exception):
        pass

    raise Local("the cause")


@pytest.mark.parametrize(
    ("function", "options", "error", "message"),
    [
        (raise_local_error, {}, RuntimeError, "the cause"),
        (lambda _: threading.Lock(), {"batch_size": None}, TypeError, "pickle"),
        (int, {"worker_init_fn": lambda _: 1 / 0}, ZeroDivisionError, "worker process 0"),
        (lambda _: os._exit(3), {}, RuntimeError, "exit code 3"),
        (lambda _: sys.exit(), {}, RuntimeError, "exit code 0"),
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), {}, RuntimeError, "signal 9"),
        (lambda i: os._exit(3) if i else time.sleep(60), {}, RuntimeError, "worker 1.*code 3"),
        (lambda _: time.sleep(60), {"timeout": 0.1}, RuntimeError, "timed out"),
    ],
)
def test_failures_reach_the_caller(function, options, error, message):
    batches = iter(loader(Calls(function), **options))
    with pytest.raises(error, match=message):
        next(batches)
    batches._close()


@pytest.mark.parametrize("second_worker_waits", [0, 1])
def test_workers_leave_when_their_parent_is_killed(second_worker_waits):
    program = (
        "import os, time, cygrad\n"
        f"waits = [{second_worker_waits}, 0]\n"
        "os.register_at_fork(\n"
        "    after_in_parent=waits.pop, after_in_child=lambda: time.sleep(waits[-1])\n"
        ")\n"
        "batches = iter(cygrad.utils.data.DataLoader(range(99), num_workers=2))\n"
        "print(next(batches).item(), flush=True)\n"
        "os.kill(os.getpid(), 9)"
    )
    # The workers hold the pipe, so this returns only once they are gone.
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (run.returncode, run.stdout) == (-9, b"0\n")
