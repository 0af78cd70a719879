"""Backward passes among threads, signals and forks."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cygrad as torch
from cygrad import autograd
from tests.autograd.helpers import in_thread, leaf, on_backward
from tests.isolation import isolated


def in_threads(count, work):
    """Return [work(0), ..., work(count - 1)], started together and switched often."""
    start = threading.Barrier(count)

    def run(index):
        start.wait()
        return work(index)

    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


@isolated
def test_threads_with_their_own_graphs():
    def work(index):
        x = leaf(np.full((32, 32), index + 1.0))
        for _ in range(500):
            (x @ x).sum().backward()
        return set(x.grad.flatten().tolist())

    assert in_threads(8, work) == [{500 * 64 * (k + 1)} for k in range(8)]


@pytest.mark.parametrize("size", [1, 50_000])
@isolated
def test_threads_lose_no_update_to_a_shared_leaf(size):
    x = leaf(np.ones(size))

    def work(index):
        for _ in range(500):
            (x * (index + 1)).sum().backward()

    in_threads(8, work)
    assert set(x.grad.tolist()) == {500 * 36}


@isolated
def test_grad_mode_is_local_to_a_thread():
    x, meet = leaf(1), threading.Barrier(8)

    def work(index):
        with torch.no_grad() if index % 2 else contextlib.nullcontext():
            meet.wait()
            recorded = (x * 2).requires_grad
            meet.wait()
        return recorded

    with torch.no_grad():
        assert in_threads(8, work) == [True, False] * 4
        assert not torch.is_grad_enabled()


@pytest.mark.beyond_torch
@isolated
def test_interrupt_stops_a_long_backward_promptly():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    x, identity = torch.ones(64, 1024, requires_grad=True), torch.eye(1024)
    y, start = x, time.process_time()
    while time.process_time() - start < 3:  # Backward will take about as long.
        y = y @ identity
    loss, start = y.sum(), time.process_time()
    # Sent from outside, because a timer thread cannot run while backward holds the GIL.
    sender = subprocess.Popen(["sh", "-c", f"sleep 0.2; kill -INT {os.getpid()}"])
    with pytest.raises(KeyboardInterrupt):
        loss.backward()
        sender.wait()
    spent = time.process_time() - start
    assert x.grad is None and spent < 1, f"interrupted after {spent:.1f} s"
    x.sum().backward()
    assert x.grad.sum().item() == 64 * 1024


@isolated
def test_forked_child_can_run_backward():
    x = leaf(np.ones((200, 200)))
    (x @ x).sum().backward()
    pending = (x * 3).sum()
    child = os.fork()
    if child == 0:
        signal.alarm(30)
        pending.backward()
        (x @ x).sum().backward()
        os._exit(set(x.grad.flatten().tolist()) != {803})
    assert os.waitpid(child, 0)[1] == 0
    pending.backward()
    assert set(x.grad.flatten().tolist()) == {403}


@pytest.mark.beyond_torch
def test_multithreading_is_a_block_a_decorator_and_a_call_for_one_thread():
    assert autograd.is_multithreading_enabled()
    with autograd.set_multithreading_enabled(False):
        assert not autograd.is_multithreading_enabled()
        assert in_thread(autograd.is_multithreading_enabled)
    decorated = autograd.set_multithreading_enabled(False)(autograd.is_multithreading_enabled)
    assert (decorated(), autograd.is_multithreading_enabled()) == (False, True)

    def for_good():
        autograd.set_multithreading_enabled(False)
        return autograd.is_multithreading_enabled()

    assert (in_thread(for_good), autograd.is_multithreading_enabled()) == (False, True)


@pytest.mark.parametrize("allowed", [False, True])
def test_backward_runs_on_the_calling_thread(allowed):
    threads = []
    with autograd.set_multithreading_enabled(allowed):
        on_backward(leaf(1.0), lambda: threads.append(threading.current_thread())).backward()
    assert threads == [threading.current_thread()]
