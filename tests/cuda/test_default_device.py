"""A default device other than the CPU, and pinned memory."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cygrad as torch
from cygrad.nn.parallel import parallel_apply
from cygrad.utils.data import DataLoader, TensorDataset

pytestmark = pytest.mark.usefixtures("gpu")


def test_factories_follow_the_default_device():
    with torch.device("cuda"):
        made = [
            torch.empty(1), torch.arange(2), torch.linspace(0, 1, 2), torch.tensor([1]),
            torch.tensor(np.ones(1)), torch.as_tensor(np.ones(1)), torch.rand(1),
            torch.nn.Linear(1, 1).weight,
        ]  # fmt: skip
        with torch.device("cpu"):
            assert torch.ones(1).is_cpu
        with ThreadPoolExecutor(1) as other_thread:
            assert other_thread.submit(torch.ones, 1).result().is_cpu
    assert [each.device for each in made] == [torch.device("cuda:0")] * len(made)
    assert torch.get_default_device() == torch.device("cpu")


def test_replicas_inherit_the_default_device():
    def place(*_):
        with torch.device("cpu"):
            assert torch.ones(1).is_cpu
        return torch.ones(1).device.type

    with torch.device("cuda"):
        assert parallel_apply([place] * 2, [()] * 2) == ["cuda"] * 2
    torch.set_default_device("cuda")
    try:
        assert parallel_apply([place] * 2, [()] * 2) == ["cuda"] * 2
    finally:
        torch.set_default_device(None)


def test_set_device():
    last = torch.cuda.device_count() - 1
    torch.cuda.set_device(f"cuda:{last}")
    try:
        torch.cuda.set_device(-1)
        for bad, kind in ("cpu", ValueError), ("cuda", ValueError), (last + 1, RuntimeError):
            with pytest.raises(kind):
                torch.cuda.set_device(bad)
        made = torch.ones(1).cuda(), torch.rand(1, device="cuda"), torch.nn.Linear(1, 1).cuda().bias
        assert {torch.cuda.current_device(), *(each.device.index for each in made)} == {last}
    finally:
        torch.cuda.set_device(0)


def test_tensors_on_the_host_stay_there():
    x, layer = torch.arange(4.0), torch.nn.Linear(4, 1)
    torch.set_default_device("cuda")
    try:
        assert torch.get_default_device() == torch.device("cuda:0")
        layer(x).backward()
        torch.optim.Adam(layer.parameters()).step()
        results = [
            x[[0, 1]], x * np.ones(4), x.add(np.ones(4)), torch.zeros_like(x), x.new_ones(1),
            torch.from_numpy(np.ones(1)), x.long().masked_fill(x > 1, 0), layer.double().weight,
            x.scatter_reduce(0, x.long(), x, "amax"),
            *next(iter(DataLoader(TensorDataset(x), 2, shuffle=True))),
        ]  # fmt: skip
    finally:
        torch.set_default_device(None)
    assert [each.is_cpu for each in results] == [True] * len(results)


def test_pinned_memory():
    x = torch.arange(6.0, requires_grad=True)
    pinned = x[::2].pin_memory()
    assert (pinned.is_pinned(), pinned[1:].is_pinned(), x.is_pinned()) == (True, True, False)
    assert pinned.pin_memory() is pinned
    assert pinned.cuda(non_blocking=True).tolist() == [0, 2, 4]
    pinned.sum().backward()
    assert x.grad.tolist() == [1, 0] * 3
    assert torch.zeros(2, pin_memory=True).is_pinned()
    assert next(iter(DataLoader([{"x": 1.0}], pin_memory=True)))["x"].is_pinned()
    with pytest.raises(NotImplementedError, match="GPU's memory"):
        x.cuda().share_memory_()


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr], ids=str)
def test_a_loader_pins_sparse_tensors(layout):
    x = torch.eye(2).to_sparse(layout=layout)
    (pinned,) = DataLoader([x], batch_size=None, pin_memory=True)
    assert (pinned.is_pinned(), pinned.layout, x.is_pinned()) == (True, layout, False)
    assert pinned.cuda(non_blocking=True).cpu().to_dense().tolist() == [[1, 0], [0, 1]]
