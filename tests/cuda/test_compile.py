"""Under `compile`, calls on a GPU are followed, and a chain of pointwise work is one kernel."""

import numpy as np
import pytest

import cygrad as torch
from cygrad import cuda, nn
from cygrad._compile import queueing, scope
from tests.compile.random_programs import Run, source_of
from tests.compile.test_random_programs import are_close

from .emulation import count
from .support import EMULATED

pytestmark = [
    pytest.mark.usefixtures("gpu"),
    pytest.mark.skipif(scope.SETTING != "", reason="compiled and eager calls are compared"),
]
SMALL, LARGE = (5, 6, 7), (12, 70, 80)


def ramp(*shape, dtype=torch.float32):
    return torch.linspace(0.1, 1, int(np.prod(shape))).reshape(shape).to(dtype).cuda()


def assert_fused(function, launches, calls=3, **tolerances):
    """Each call gives what an eager one does, and the last takes that many launches."""
    compiled, wanted = torch.compile(function), function()
    for _ in range(calls):
        before = count("launches") if EMULATED else 0
        found = compiled()
        made = count("launches") - before if EMULATED else launches
        torch.testing.assert_close(found, wanted, equal_nan=True, check_stride=True, **tolerances)
    assert made == launches
    return compiled


@pytest.mark.parametrize("shape", [(), SMALL, LARGE, (70_001,)], ids=str)
def test_a_chain_is_one_kernel_with_its_sum(shape):
    x, y = ramp(*shape), ramp(*shape).cos()

    def step():
        z = (x * y + 2).tanh() * x - y
        return z, z.square().mean()

    assert_fused(step, 1)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.complex64, torch.int8])
def test_each_step_is_rounded_as_it_would_be_alone(dtype):
    x, half = (ramp(*LARGE) * 9).to(dtype), torch.tensor(0.5)

    def step():
        y = torch.where(x != 1, x * 3 + 1, x) * 41
        return y, (y * half).to(torch.complex128) * 1j

    assert_fused(step, 1, 1, rtol=0, atol=0)


def test_a_product_is_rounded_before_it_is_subtracted():
    x = ramp(*LARGE)
    assert not torch.compile(lambda: x * x - x * x)().any()


@pytest.mark.parametrize("dims", [None, 0, 1, 2, (0, 1), (0, 2)], ids=str)
@pytest.mark.parametrize("shape", [SMALL, LARGE], ids=["small", "large"])
def test_sums_over_any_dims(shape, dims):
    x, row = ramp(*shape).permute(1, 0, 2), ramp(shape[2])
    assert_fused(lambda: ((x * row).sum(dims), (x + row).mean(dims)), 1, rtol=1e-5, atol=0)


def test_long_columns_are_shared_among_blocks():
    x = ramp(9000, 8, dtype=torch.bfloat16)
    compiled = assert_fused(lambda: (x * x).sum(0, dtype=torch.float32), 1, rtol=1e-5, atol=0)
    assert torch.equal(compiled(), compiled())


def test_operands_of_any_layout():
    x, column = ramp(301, 260), ramp(300, 1)

    def step():
        out = torch.empty(300, 512, device="cuda")
        out[:, ::2] = x[1:, 1:257] * column + x[:-1, 4:] + x[:256, :1].T - x[3, 3]
        return out[:, ::2]

    assert_fused(step, 1, 1)


def test_sums_along_different_dims_take_a_kernel_each():
    x = ramp(*LARGE)
    assert_fused(lambda: [(y := x.sin() * x).sum(2), y.sum(0)], 2, 1, rtol=1e-5, atol=0)


def test_what_one_kernel_cannot_do_runs_launch_by_launch():
    x = ramp(*[2] * 8)
    assert_fused(lambda: x.sin() + x.permute(*range(7, -1, -1)), 5)


def test_a_long_chain_is_cut():
    x = ramp(3)

    def step():
        y = x
        for _ in range(128):
            y = y * 0.99 + 0.01
        return y

    assert_fused(step, 2)


def test_forward_and_backward_are_one_kernel_after_the_seed():
    x, w = ramp(*LARGE), torch.tensor(0.7, device="cuda", requires_grad=True)

    def step():
        loss = ((x * w).sin() * x).square().sum()
        return loss.detach(), torch.autograd.grad(loss, w)[0]

    assert_fused(step, 2, rtol=1e-5, atol=0)


def test_writes_and_reads_keep_their_order():
    def step():
        x = ramp(*SMALL) * 2
        before = x + 1
        x[1:] += x[:-1] * 2
        shared = x.cupy()
        between = x.mul_(3) + before
        shared += 1
        return before, between, x * between.cpu().sum(), (x + 1).cumsum(0) * 2

    compiled, wanted = torch.compile(step), step()
    for _ in range(4):
        torch.testing.assert_close(compiled(), wanted)


@pytest.mark.parametrize("wait", [cuda.synchronize, lambda: cuda.Event().record()])
def test_waiting_and_timing_run_the_queue(wait):
    x = ramp(3)

    @torch.compile
    def step():
        before, y = queueing.counts()[0], x + 1
        wait()
        return queueing.counts()[0] - before, y

    assert step()[0] == 1


@pytest.mark.parametrize("whole", [True, False], ids=["step", "model"])
def test_training_is_followed(whole):
    def train(wrap):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 1)).cuda()
        optimizer, x = torch.optim.Adam(model.parameters(), 0.1), ramp(5, 4)
        forward = model if whole else wrap(model)

        def step(rate):
            optimizer.zero_grad()
            loss = ((forward(x) * rate).sin() - x.sum(1, True)).square().mean()
            loss.backward()
            optimizer.step()
            return loss.item()

        step = wrap(step) if whole else step
        return [step(1 + k / 8) for k in range(12)], step if whole else forward

    found, compiled = train(torch.compile)
    np.testing.assert_allclose(found, train(lambda x: x)[0], rtol=1e-5)
    report = torch.compiler.explain(compiled)
    assert report.share > 0.6 and report.backward_share > 0.5, report


def test_the_kernels_take_bounded_memory(gpu, monkeypatch):
    x, chains = ramp(*LARGE), gpu.chains
    monkeypatch.setattr(chains, "most_bytes", 1)
    sizes = []
    for function in torch.floor, torch.ceil, torch.floor:
        assert_fused(lambda: function(x * 3), 1, 1)  # noqa: B023
        sizes.append(chains.nbytes)
    assert 0 < sizes[0] == sizes[2]


@pytest.mark.parametrize("seed", range(4))
def test_random_programs_show_what_they_show_eagerly(seed):
    with torch.device("cuda"):
        runs = (Run(seed, wrap, width=5) for wrap in (torch.compile, torch.compiler.disable))
        found, wanted = (run.everything_seen(calls=6) for run in runs)
    for pair in zip(found, wanted, strict=True):
        assert are_close(*pair), source_of(seed)
