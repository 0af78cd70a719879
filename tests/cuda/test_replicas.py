"""Replicas of a model on several GPUs, and on GPUs beside the host."""

import pytest

import cygrad as torch
from cygrad import nn
from cygrad.utils.checkpoint import checkpoint
from tests.parallel.helpers import Calls, assert_close, outcome


@pytest.fixture(autouse=True)
def _two_gpus(gpu):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")


def scaling(function=lambda self, x: x * self.weight):
    return Calls(function, weight=nn.Parameter(torch.tensor([2.0, 3.0])))


@pytest.mark.parametrize("devices", [[0, 1], ["cuda:1", "cpu", 0], ["cpu", 1]])
def test_results_and_gradients_come_home(devices):
    model, x = scaling(), torch.arange(10.0).view(5, 2)
    expected = outcome(model, x)
    model.zero_grad()
    got = outcome(nn.DataParallel(model.to(devices[0]), devices, "cpu"), x)
    assert_close(got, expected)
    assert (got[0].device, got[2][0].device) == (x.device, model.weight.device)


@pytest.mark.parametrize("reentrant", [False, True])
def test_plain_cuda_is_the_replicas_gpu_in_a_recomputation_too(reentrant):
    def noisy(x):
        seen.append((x.device.index, torch.cuda.current_device()))
        return x * torch.rand(2, device="cuda")

    seen, x = [], torch.ones(2, 2, requires_grad=True)
    y = nn.DataParallel(Calls(lambda _, x: checkpoint(noisy, x, use_reentrant=reentrant)), [0, 1])(
        x
    )
    y.sum().backward()
    assert sorted(seen) == [(0, 0), (0, 0), (1, 1), (1, 1)]
    assert x.grad.tolist() == y.tolist()
    assert y[0].tolist() != y[1].tolist()
    assert torch.cuda.current_device() == 0


def test_the_gpus_seeds_decide_the_draws():
    model, draws = nn.DataParallel(Calls(lambda _, x: torch.rand_like(x)), [0, 1]), []
    for host_seed in range(2):
        torch.manual_seed(host_seed)
        torch.cuda.manual_seed_all(5)
        draws.append([model(torch.ones(2)).tolist() for _ in range(2)])
    assert draws[0] == draws[1]
    assert len({*draws[0][0], *draws[0][1]}) == 4


def test_the_module_must_be_on_the_first_device():
    with pytest.raises(RuntimeError, match="'weight' is on cpu"):
        nn.DataParallel(scaling())(torch.ones(2, 2))
    assert nn.DataParallel(scaling(), [1])(torch.ones(2, 2)).device == torch.device("cuda:1")
