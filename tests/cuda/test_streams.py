"""Streams, events, copies that do not wait, and the order of cygrad's work and CuPy's.

On the emulation, the fixture `ordered_work` fails a test whose work CUDA would not order.
"""

import ctypes
import gc

import pytest

import cygrad as torch
from cygrad import cuda

from .emulation import count, toolchain
from .support import EMULATED, run_tests

emulated = pytest.mark.skipif(not EMULATED, reason="only the emulated driver counts")


@pytest.fixture(autouse=True)
def cupy(gpu):
    gc.collect()  # So that no earlier test still shares memory with CuPy.
    return gpu.array_module()


def test_events_time_work():
    start, end = (cuda.Event(enable_timing=True) for _ in range(2))
    assert (start.query(), start.device) == (True, None)
    with pytest.raises(ValueError, match="recorded"):
        start.elapsed_time(end)
    start.record()
    torch.ones(3, device="cuda").exp()
    end.record()
    end.synchronize()
    assert (end.query(), end.device) == (True, torch.device("cuda:0"))
    assert start.elapsed_time(end) == -end.elapsed_time(start) > 0
    with pytest.raises(ValueError, match="enable_timing"):
        start.elapsed_time(cuda.current_stream().record_event())


def test_a_side_stream_prefetches():
    main, side = cuda.current_stream(), cuda.Stream()
    assert main == cuda.default_stream() != side
    with cuda.stream(side):
        assert cuda.current_stream() == side
        batch = torch.arange(4.0).pin_memory().cuda(non_blocking=True)
    assert cuda.current_stream() == main
    main.wait_stream(side)
    main.wait_event(side.record_event())
    batch.record_stream(main)
    assert batch.sum().item() == 6
    assert main.query()
    with pytest.raises(NotImplementedError, match="priority"):
        cuda.Stream(priority=-1)


def test_a_block_chooses_the_device():
    last = cuda.device_count() - 1
    for block in cuda.device(last), cuda.stream(cuda.Stream(last)):
        with block:
            x = torch.ones(1, device="cuda")
            assert x.device.index == cuda.current_device() == last
        assert cuda.current_device() == 0
    with cuda.device_of(x), cuda.device(-1), cuda.device(None), cuda.stream(None):
        assert cuda.current_device() == last
    cuda.current_stream().wait_stream(cuda.current_stream(last))


COPIES = {
    "cuda": lambda x: x.cuda(non_blocking=True),
    "to": lambda x: x.to("cuda", torch.float64, True),
    "transposed": lambda x: x.t().to("cuda", non_blocking=True).t(),
    "halves": lambda x: torch.cat([y.cuda(non_blocking=True) for y in x.chunk(2, 1)], 1),
    "expanded": lambda x: x.expand(2, -1, -1).cuda(non_blocking=True)[1],
    "copy_": lambda x: torch.empty(x.shape, device="cuda").copy_(x, non_blocking=True),
}


@pytest.mark.parametrize("way", COPIES)
def test_a_copy_from_pinned_memory_keeps_its_source_and_does_not_wait(way):
    values = torch.arange(40_000.0).view(200, 200)
    waits = count("waits") if EMULATED else None
    copy = COPIES[way](values.pin_memory())
    torch.zeros(200, 200).pin_memory()  # It would reuse a freed block.
    assert not EMULATED or count("waits") == waits
    assert copy.tolist() == values.tolist()


def test_other_copies_have_read_their_source_when_they_return():
    for size in 3, 40_000:
        pinned, plain = torch.ones(size).pin_memory(), torch.ones(size)
        copies = pinned.cuda(), plain.cuda(non_blocking=True)
        pinned.zero_(), plain.zero_()
        assert [each.cpu().sum().item() for each in copies] == [size, size]


def test_a_copy_that_does_not_wait_is_differentiable():
    x = torch.tensor([1.0, 2.0]).pin_memory().requires_grad_()
    x.cuda(non_blocking=True).square().sum().backward()
    assert (x.grad.is_cpu, x.grad.tolist()) == (True, [2, 4])


def test_a_training_step_can_be_captured(cupy):
    x = torch.ones(2, 70, device="cuda")
    weight = torch.ones(70, 1, device="cuda", requires_grad=True)

    def step():
        (grad,) = torch.autograd.grad((x @ weight).sum(), weight)
        weight.detach().sub_(grad)

    step()
    stream = cupy.cuda.Stream.from_external(cuda.current_stream())
    stream.begin_capture()
    try:
        assert cuda.is_current_stream_capturing()
        step()
        strided = torch.ones(4).pin_memory()[::2]
        transfers = x.cpu, torch.ones(2).cuda, lambda: strided.cuda(non_blocking=True)
        draws = lambda: torch.rand_like(x), lambda: torch.dropout(x, 0.5, True)
        for refused in cuda.synchronize, *transfers, *draws:
            with pytest.raises(RuntimeError, match="captured"):
                refused()
    finally:
        graph = stream.end_capture()
    assert weight[0].item() == -1
    graph.launch(stream), graph.launch(stream)
    assert weight[0].item() == -5


@emulated
def test_a_capture_gets_its_own_work_when_everything_is_compiled():
    run = run_tests(f"{__file__}::test_a_training_step_can_be_captured", CYGRAD_COMPILE="always")
    assert run.returncode == pytest.ExitCode.OK, run.stdout


@pytest.mark.parametrize("kind", ["default", "blocking"])
def test_work_on_shared_memory_is_ordered_with_cupys(cupy, kind):
    stream = cupy.cuda.Stream(null=kind == "default")
    x = torch.ones(5, device="cuda") * 2
    array = x.cupy()
    for _ in range(2):
        with stream:
            array += 1
        x.mul_(2)
    with stream:
        array += 1
        other = array * 2
    del array
    assert (x + torch.from_cupy(other)).tolist() == [45] * 5
    with stream:
        x.cupy().fill(3)
    assert (x + 1).tolist() == [4] * 5


def test_memory_taken_by_the_array_interface_stays_ordered(cupy):
    x, stream = torch.ones(5, device="cuda"), cupy.cuda.Stream()
    array = cupy.asarray(x)
    for _ in range(3):
        with stream:
            array += 1
        x.mul_(2)
    assert x.tolist() == [22] * 5


@pytest.mark.parametrize("take", [torch.from_cupy, torch.as_tensor, torch.tensor])
def test_an_array_is_taken_after_the_work_of_a_non_blocking_stream(cupy, take):
    cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        array = cupy.ones(1000)
        if EMULATED:  # It does not know that the host has waited.
            ctypes.c_long.in_dll(toolchain.driver(), "races").value -= 1
        array += 1
        assert take(array).sum().item() == 2000


def test_operators_that_call_cupy_ignore_its_current_stream(cupy):
    x = torch.tensor([2.0, 1.0, 3.0], device="cuda")
    with cupy.cuda.Stream(non_blocking=True):
        assert (x + 1).cumsum(0).sort().values.tolist() == [3, 5, 9]


@emulated
def test_nothing_goes_to_the_default_stream_unless_memory_is_shared():
    x = torch.ones(3, 70, device="cuda")
    x.nonzero(), x.cupy(), x[0].__cuda_array_interface__
    before = count("default_stream_work")
    (x @ x.T).cumsum(0).argsort(0).sum().item()
    assert count("default_stream_work") == before


@emulated
def test_the_driver_sees_work_that_is_not_ordered(cupy):
    before = count("races")
    torch.rand(2, device="cuda")  # A draw never waits in a queue.
    with cupy.cuda.Stream():
        cupy.ones(2)
    cuda.synchronize()
    assert count("races") == before + 1
    ctypes.c_long.in_dll(toolchain.driver(), "races").value = before
