"""Large launches wait, join into passes, and give what they would have given at once."""

import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest

import cygrad as torch
import cygrad.numpy as cnp
from cygrad._backends.cpu.backend import allocated_bytes, cached_bytes, empty_cache
from cygrad._compile import queueing, scope
from cygrad._compile.record import Recording

pytestmark = pytest.mark.skipif(scope.SETTING == "never", reason="nothing is compiled")
N = 100_000


def ramp(*shape, dtype=torch.float64):
    return torch.linspace(0.1, 1, int(np.prod(shape)), dtype=dtype).reshape(shape)


def both_ways(function, *args):
    """Its results compiled, after a check against eager ones; and its launches and passes."""
    wanted = torch.compiler.disable(function)(*args)
    before = queueing.counts()
    found = torch.compile(function)(*args)
    launches, passes = np.subtract(queueing.counts(), before)
    torch.testing.assert_close(found, wanted, equal_nan=True)
    return found, launches, passes


def test_forward_and_backward_make_one_pass():
    x, w = ramp(N), torch.tensor(0.7, dtype=torch.float64, requires_grad=True)

    def step():
        loss = ((x * w).sin() * x + w).square().mean()
        return loss.detach(), torch.autograd.grad(loss, w)[0]

    _, launches, passes = both_ways(step)
    assert launches >= 10
    assert passes <= 3  # The others add up the scalars.


def test_a_result_that_nobody_sees_is_not_computed():
    x = ramp(N)
    _, launches, passes = both_ways(lambda: ((x.exp() + 1).shape, x[0] + 0))
    assert (launches, passes) == (2, 0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.complex64])
def test_each_step_is_rounded_as_it_would_be_alone(dtype):
    x = ramp(2 * N).to(dtype)

    def step():
        return torch.where(x.abs() > 0.5, (x * 3.3 + 0.01) / 7, x).to(torch.complex128) * 1j

    found, _, passes = both_ways(step)
    assert passes == 1
    assert torch.equal(found, torch.compiler.disable(step)())


@pytest.mark.parametrize("dims", [None, 0, 1, 2, (0, 1), (0, 2), (1, 2)])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_sums_join_a_chain_and_do_not_depend_on_the_threads(dims, order):
    x, threads = ramp(50, 33, 70, dtype=torch.float32).permute(order), torch.get_num_threads()
    results = []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            found, launches, passes = both_ways(lambda: (x * x + 1).sum(dims))
            results.append(found)
    finally:
        torch.set_num_threads(threads)
    assert (launches, passes) == (3, 1)
    assert torch.equal(*results)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_mean_whose_sum_overflows(dtype):
    x = torch.full((N,), torch.finfo(dtype).max / 4, dtype=dtype)
    assert both_ways(lambda: (x * 2).mean())[0].isfinite()


@pytest.mark.parametrize("shape", [(70,), (50, 1, 1), (1, 33, 1), (1, 70)])
def test_the_eager_gradient_of_a_broadcast_is_summed_at_once(shape):
    x, w = ramp(50, 33, 70), ramp(*shape).requires_grad_()
    product = x * w
    with Recording() as recording:
        (found,) = torch.autograd.grad(product, w, x)
    assert recording.names == ["map_sum"]
    torch.testing.assert_close(found, (x * x).sum_to_size(shape))


@pytest.mark.parametrize(
    "reach",
    [
        lambda x: x.numpy(),
        lambda x: x.data,
        lambda x: np.from_dlpack(x),
        lambda x: x.detach()[::1].numpy(),
    ],
)
@pytest.mark.parametrize("is_early", [True, False])
def test_other_ways_to_memory_see_each_write_in_its_turn(reach, is_early):
    if isinstance(array := reach(ramp(1)), np.ndarray) and not array.flags.writeable:
        pytest.skip("an older NumPy takes DLPack's memory as read-only")

    def step():
        x = ramp(N) * 2
        other = reach(x) if is_early else None
        before = x.sin() + 1
        x.mul_(3)
        other = reach(x) if other is None else other
        seen = float(other[-1])
        between = x * before
        other[:] = 1
        return before, between, x + 1, seen

    both_ways(step)


def test_an_array_is_read_as_it_was():
    def step():
        array = np.ones(N)
        product = (ramp(N) + 1) * torch.from_numpy(array)
        array[:] = 5
        return product

    both_ways(step)


def test_a_read_only_array_sees_each_write_in_its_turn():
    def step():
        x = ramp(N)
        plain = np.asarray(cnp.asarray(x))
        x.mul_(2)
        return float(plain[-1])

    assert both_ways(step)[0] == 2


def test_inputs_may_die_or_grow_before_the_queue_runs():
    def step():
        grown = ramp(N) + 1
        results = [torch.from_numpy(np.full(N, 2.0)).sin(), torch.rand(N).fill_(3).cos(), grown * 2]
        grown.resize_(3 * N).fill_(7)
        return [*results, grown, torch.full((N,), 9.0).cumsum(0), grown.sum() * results[0]]

    both_ways(step)


def test_a_long_chain_holds_little_memory():
    def step():
        total, most = torch.zeros(N), 0
        for _ in range(300):
            total = total + torch.ones(N).cumsum(0) / N
            most = max(most, allocated_bytes())
        return most

    assert torch.compile(step)() - allocated_bytes() < 32 << 20


def shrinking(x):
    for _ in range(100):
        x = 0.5 * x[1:] + 0.5 * x[:-1]
    return x


def sampled(x):
    return sum((x * k)[:8] for k in range(100))


def differenced(x):
    common = x.sin()
    return sum((common * k).diff() for k in range(100))


@pytest.mark.parametrize("step", [shrinking, sampled, differenced])
def test_dead_results_take_turns_with_little_memory(step):
    x = ramp(N)
    both_ways(step, x)
    empty_cache()
    torch.compile(step)(x)
    assert cached_bytes() < 32 << 20  # All that it has used at once.


def test_partial_totals_do_not_pile_up_in_one_pass():
    x = ramp(8, N)
    _, launches, passes = both_ways(lambda: [(x * k).sum(0) for k in range(40)])
    assert launches == 80
    assert 3 <= passes <= 8


def test_another_thread_reads_what_is_waiting():
    def step():
        x, seen = ramp(N).exp() + 1, []
        thread = threading.Thread(target=lambda: seen.append(x.max() + x[0].item()))
        thread.start()
        thread.join()
        return seen

    both_ways(step)


def test_threads_take_turns_with_the_queue():
    slope = torch.compile(lambda x: torch.autograd.grad((x * x).sum(), x)[0])
    found = {}

    def work(k):
        x = (ramp(N) * k).requires_grad_()
        found[k] = all(torch.equal(slope(x), 2 * x) for _ in range(20))

    threads = [threading.Thread(target=work, args=(k,)) for k in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == dict.fromkeys(range(3), True)


FORK_BESIDE_A_THREAD = """
import os, signal, threading, time

def let_the_worker_run():  # Hooks run in reverse order, so this follows cygrad's.
    may_start.set()
    has_launched.wait()
    time.sleep(0.002)

os.register_at_fork(before=let_the_worker_run)
import cygrad as torch

@torch.compile
def work(x):
    for _ in range(100):
        x = x.sin()
    has_launched.set()
    return x

torch.set_num_threads(1)
may_start, has_launched, x = threading.Event(), threading.Event(), torch.ones(300_000).double()
threading.Thread(target=lambda: may_start.wait() and work(x)).start()
if child := os.fork():
    print(os.waitpid(child, 0)[1])
else:
    signal.alarm(20)
    os._exit(torch.compile(lambda: x * 2)()[-1].item() != 2)
"""


def test_a_child_does_not_wait_for_a_thread_of_its_parent():
    command = [sys.executable, "-c", FORK_BESIDE_A_THREAD]
    assert subprocess.check_output(command, text=True, timeout=300) == "0\n"


def test_a_buffer_that_a_pickle_keeps_sees_later_writes():
    def step():
        x, buffers = ramp(N), []
        pickle.dumps(x, 5, buffer_callback=buffers.append)
        x.mul_(2)
        return np.frombuffer(buffers[0])[-1].item()

    assert torch.compile(step)() == 2
