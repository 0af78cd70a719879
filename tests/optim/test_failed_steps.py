"""A step that fails changes nothing, and float16 parameters train as float32 ones do."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest

import cygrad as torch
from cygrad import optim

from .test_optimizers import OPTIMIZERS, each_optimizer, make

FIRST_ORDER = [name for name in OPTIMIZERS if name != "LBFGS"]


def values(tree):
    if isinstance(tree, dict):
        return {key: values(each) for key, each in tree.items()}
    if isinstance(tree, list):
        return list(map(values, tree))
    return tree.tolist() if isinstance(tree, torch.Tensor) else tree


def snapshot(optimizer):
    params = [each for group in optimizer.param_groups for each in group["params"]]
    return values([params, optimizer.state_dict()["state"]])


def with_gradient(tensor):
    tensor.grad = torch.full_like(tensor, 0.5)
    return tensor


def read_only():
    array = np.ones(4, np.float32)
    array.flags.writeable = False
    return torch.from_numpy(array)


def from_inference():
    with torch.inference_mode():
        return torch.ones(4)


SPOILED = {
    "read-only": read_only,
    "overlapping": lambda: torch.ones(1).expand(4),
    "inference": from_inference,
    "resized": lambda: torch.ones(5),
}


@pytest.mark.filterwarnings("ignore:.*writ")
@each_optimizer
@pytest.mark.parametrize("fault", SPOILED)
@pytest.mark.parametrize("earlier_steps", [0, 2])
def test_a_bad_last_parameter_stops_all(name, fault, earlier_steps):
    params = [with_gradient(each) for each in (torch.ones(3), torch.ones(6)[::2], torch.ones(4))]
    groups = params if name == "LBFGS" else [{"params": params[:2]}, {"params": params[2:]}]
    optimizer = make(name, groups)
    for _ in range(earlier_steps):
        optimizer.step(lambda: 1.0)
    twin, good, grad = copy.deepcopy(optimizer), params[2].data, params[2].grad
    params[2].data = SPOILED[fault]()
    before = snapshot(optimizer)
    with pytest.raises(RuntimeError):
        optimizer.step(lambda: 1.0)
    assert snapshot(optimizer) == before
    params[2].data, params[2].grad = good, grad
    for each in (optimizer, twin):
        each.step(lambda: 1.0)
    assert snapshot(optimizer) == snapshot(twin) != before


@pytest.mark.parametrize("name", FIRST_ORDER)
@pytest.mark.parametrize("fault", ["option", "gradient", "state"])
def test_a_bad_last_group_stops_all(name, fault):
    first, last = with_gradient(torch.ones(3)), with_gradient(torch.ones(3))
    optimizer = make(name, [{"params": [first]}, {"params": [last]}])
    optimizer.step()
    if fault == "option":
        optimizer.param_groups[1].update(lr="1e-3 ms", etas=None)
    elif fault == "gradient":
        last.grad.data = torch.ones(3, dtype=torch.complex64)
    else:
        state = optimizer.state[last]
        state.update({key: each.long() for key, each in state.items() if each.ndim})
    before = snapshot(optimizer)
    with pytest.raises((RuntimeError, TypeError, ValueError)):
        optimizer.step()
    assert snapshot(optimizer) == before


def test_lbfgs_keeps_whole_iterations_when_its_closure_fails():
    def run(iterations, failing_call):
        x, calls = torch.tensor([1.0, 2.0], requires_grad=True), []
        optimizer = optim.LBFGS([x], 0.1, iterations, 99, line_search_fn="strong_wolfe")

        def closure():
            calls.append(optimizer.state.get(x, {}).get("n_iter", 0))
            if calls.count(2) == failing_call:
                raise KeyError("planted")
            optimizer.zero_grad()
            (loss := (x**4).sum()).backward()
            return loss

        try:
            optimizer.step(closure)
        except KeyError:
            assert iterations > 2
        return snapshot(optimizer)

    assert run(9, 1) == run(2, None)


PRELUDE = """
import resource, cygrad as torch

def allow(more):
    if more is None:  # There may be no room to open a file.
        return resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + more, -1))
"""

# The step is the first to use some operators, and loading those takes memory too.
FIRST_STEP = """
params = [torch.ones(count, dtype=torch.float16) for count in (2, 1 << 18)]
for each in params:
    each.grad = torch.ones_like(each)
optimizer = torch.optim.SGD(params, 0.5, 0.9)
for room in range(1 << 19, 40 << 20, 1 << 15):
    allow(room)
    try:
        optimizer.step()
        break
    except (MemoryError, RuntimeError, ImportError):
        assert not optimizer.state, room
    finally:
        allow(None)
assert room > 1 << 19 and all((each == 0.5).all() for each in params)
"""

# With its state made, a step needs no block as large as its loop's usual buffers.
NO_ROOM_LEFT = """
def run(starved):
    params = [torch.linspace(0, 1, count) for count in (2, 100_003)]
    for each in params:
        each.grad = each.cos()
    optimizer, hoard = torch.optim.Adam(params, 0.5, weight_decay=0.1), [None] * 100_000
    for _ in range(3):
        optimizer.step()
    if starved:
        crumbs = [bytes(size) for size in range(16, 2000, 8) for _ in range(8)]
        spare, crumbs = crumbs[::2], crumbs[1::2]
        allow(0)
        try:
            for i in range(len(hoard)):
                hoard[i] = bytes(30_000)
        except MemoryError:
            spare.clear()  # Leaves small holes alone.
    optimizer.step()
    allow(None)
    return torch.cat(params)

assert run(True).equal(run(False))
"""

EVERY_OPTIMIZER = """
from tests.optim.test_optimizers import OPTIMIZERS, make

failures = 0
for name in OPTIMIZERS:
    for dtype, frozen in (torch.float32, False), (torch.float16, False), (torch.float32, True):
        params = [torch.ones(count, dtype=dtype) for count in (2, 1 << 18)]
        for each in params:
            each.grad = torch.ones_like(each)
            if frozen:
                torch.nn.utils.freeze(each, torch.arange(len(each)) == 1)
        optimizer = make(name, params)
        seen = lambda: [(p[0].item(), repr(optimizer.state.get(p))) for p in params]
        for _ in range(2):
            before = seen()
            for room in range(1 << 19, 40 << 20, 3 << 18):
                allow(room)
                try:
                    optimizer.step(lambda: 1.0)
                    break
                except (MemoryError, RuntimeError, ImportError):  # Operators load on first use.
                    failures += 1
                finally:
                    allow(None)
                if name == "LBFGS" and seen() != before:  # Its first iteration was whole.
                    assert params[0][0] == params[1][0] and not (frozen and params[1][1] != 1)
                    break
                assert seen() == before, (name, dtype, frozen, room)
            assert seen() != before and not (frozen and params[1][1] != 1), (name, dtype)
assert failures > 50, failures
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    "program", [FIRST_STEP, NO_ROOM_LEFT, EVERY_OPTIMIZER], ids=["first step", "none left", "all"]
)
def test_running_out_of_memory_at_any_point(program, monkeypatch, request):
    if "asan" in os.environ.get("LD_PRELOAD", ""):
        pytest.skip("AddressSanitizer needs unlimited address space")
    for name, value in ("CYGRAD_CACHE_MB", 0), ("OMP_NUM_THREADS", 1):
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "100000")
    command = [sys.executable, "-c", PRELUDE + program]
    done = subprocess.run(
        command, cwd=request.config.rootpath, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", FIRST_ORDER)
@pytest.mark.parametrize("size", [0.0, 1e-5, 1.0, 1e3])
def test_float16_parameters_move_as_float32_ones_do(name, size):
    half = torch.full((2, 3), 2.0**-10, dtype=torch.float16)
    single = half.float()
    optimizers = [getattr(optim, name)([each]) for each in (half, single)]
    for step in range(4):
        half.grad = (torch.tensor([[0, 1, -2], [3, 1, step - 1]]) * size).half()
        single.grad = half.grad.float()
        for each in optimizers:
            each.step()
            each.load_state_dict(each.state_dict())
        np.testing.assert_allclose(half.numpy(), single.numpy(), 1e-3, 1e-7)
        single.copy_(half)
    for key, expected in optimizers[1].state[single].items():
        np.testing.assert_allclose(optimizers[0].state[half][key].numpy(), expected.numpy(), 1e-3)


def test_lbfgs_in_float16_with_a_steep_loss():
    x = torch.tensor([3.0, -4.0], dtype=torch.float16, requires_grad=True)
    optimizer = optim.LBFGS([x])

    def closure():
        optimizer.zero_grad()
        (loss := 200 * x.float().square().sum()).backward()
        return loss

    optimizer.step(closure)
    assert x.abs().max() < 0.01


@pytest.mark.filterwarnings("ignore:.*duplicate")
@pytest.mark.parametrize("name", ["SGD", "Adam", "NAdam", "Rprop"])
def test_a_parameter_that_is_listed_twice_steps_twice(name):
    twice, once = with_gradient(torch.ones(2)), with_gradient(torch.ones(2))
    make(name, [twice, twice]).step()
    optimizer = make(name, [once])
    optimizer.step()
    optimizer.step()
    assert twice.tolist() == once.tolist()


def test_a_scaled_step_that_fails_can_be_repeated():
    param = torch.ones(2, requires_grad=True)
    optimizer, scaler = optim.SGD([param], 1), torch.amp.GradScaler("cpu", 4.0)
    scaler.scale(param.sum()).backward()
    optimizer.param_groups[0]["lr"] = None
    with pytest.raises(TypeError):
        scaler.step(optimizer)
    optimizer.param_groups[0]["lr"] = 1
    scaler.step(optimizer)
    assert param.tolist() == [0, 0]
    assert scaler.scale(torch.full((1,), 6e4).half()).item() == 24e4
