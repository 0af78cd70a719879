"""`cygrad.cuda`, and tensors on a GPU as a user meets them."""

import gc

import numpy as np
import pytest

import cygrad as torch
from cygrad import cuda

from .emulation import count
from .support import EMULATED

pytestmark = pytest.mark.usefixtures("gpu")


def test_devices():
    assert cuda.is_available()
    assert cuda.device_count() >= 1
    assert cuda.current_device() == 0
    names = {cuda.get_device_name(each) for each in (None, 0, "cuda", torch.device("cuda:0"))}
    assert len(names) == 1
    assert names.pop()
    assert torch.ones(2, device="cuda").device == torch.device("cuda:0")
    with pytest.raises(ValueError, match="Expected a cuda device"):
        cuda.synchronize("cpu")
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        torch.ones(2, device=f"cuda:{cuda.device_count()}")


def test_memory_is_counted():
    gc.collect()
    before = cuda.memory_allocated()
    cuda.reset_peak_memory_stats()
    x = torch.zeros(1024, device="cuda")
    assert cuda.memory_allocated() == before + 4096
    del x
    cuda.empty_cache()
    assert (cuda.memory_allocated(), cuda.max_memory_allocated()) == (before, before + 4096)
    with pytest.raises(cuda.OutOfMemoryError):
        torch.empty(1 << 43, device="cuda")


@pytest.mark.parametrize("seeder", ["cuda.manual_seed", "cuda.manual_seed_all", "manual_seed"])
def test_seeding(seeder):
    seed = getattr(cuda if "." in seeder else torch, seeder.rpartition(".")[2])
    draws = []
    for value in (5, 5, 6):
        seed(value)
        draws.append(torch.randn(4, device="cuda").tolist())
    assert draws[0] == draws[1] != draws[2]


def test_a_graph_spans_devices():
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    scale = torch.tensor(3.0, requires_grad=True)
    (x.cuda().square() * scale).cpu().sum().backward()
    assert (x.grad.device.type, scale.grad.device.type) == ("cpu", "cpu")
    assert (x.grad.tolist(), scale.grad.item()) == ([6, 12], 5)


@pytest.mark.parametrize("operator", ["add", "matmul", "dot"])
def test_mixed_devices_raise(operator):
    with pytest.raises(RuntimeError, match="same device"):
        getattr(torch, operator)(torch.ones(2, device="cuda"), torch.ones(2))


def test_memory_is_shared_with_cupy(gpu):
    array = gpu.array_module().arange(6.0).reshape(2, 3)[:, ::-1]
    x = torch.from_cupy(array)
    x.mul_(2)
    x.cupy()[0, 0] = -1
    assert x.tolist() == array.tolist() == [[-1, 2, 0], [10, 8, 6]]


def test_an_overlapping_copy():
    x = torch.arange(100_000, device="cuda")
    x[1:] = x[:-1]
    np.testing.assert_array_equal(x.cpu().numpy(), np.maximum(np.arange(-1, 99_999), 0))


def test_a_bad_index_raises_at_the_next_wait():
    picked = torch.ones(3, device="cuda")[torch.tensor([0, 3], device="cuda")]
    with pytest.raises(IndexError, match="index 3 is out of bounds for dimension 0 with size 3"):
        cuda.synchronize()
    assert picked.tolist() == [1, 0]


def test_training_follows_the_cpu():
    def losses(device):
        rng = np.random.default_rng(0)
        x = torch.tensor(rng.normal(size=(600, 80)), device=device)
        labels = torch.tensor(rng.integers(10, size=600), device=device)
        weights = [
            torch.tensor(rng.normal(size=shape) / 8, device=device, requires_grad=True)
            for shape in [(80, 120), (120,), (120, 10)]
        ]
        for _ in range(3):
            scores = ((x @ weights[0] + weights[1]).tanh() @ weights[2]).log_softmax(1)
            loss = -scores[torch.arange(600, device=device), labels].mean()
            grads = torch.autograd.grad(loss, weights)
            with torch.no_grad():
                for weight, grad in zip(weights, grads, strict=True):
                    weight.sub_(grad, alpha=0.5)
            yield loss.item()

    np.testing.assert_allclose([*losses("cuda")], [*losses("cpu")], rtol=1e-12)


def test_properties_and_free_memory():
    found, (free, total) = cuda.get_device_properties(0), cuda.mem_get_info()
    assert (found.name, found.warp_size) == (cuda.get_device_name(), 32)
    assert (found.major, found.minor) == cuda.get_device_capability() >= (5, 0)
    assert 0 < free < total == found.total_memory
    assert found.multi_processor_count > 0


def test_reserved_memory_includes_spare_blocks():
    cuda.empty_cache()
    cuda.reset_peak_memory_stats()
    before = cuda.memory_reserved()
    torch.empty(8 << 20, device="cuda")
    reserved = cuda.memory_reserved()
    assert reserved >= cuda.memory_allocated() + (32 << 20)
    cuda.empty_cache()
    assert (cuda.memory_reserved(), cuda.max_memory_reserved()) == (before, reserved)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64, torch.float64, torch.float16])
def test_tf32_is_used_only_where_it_is_allowed(dtype):
    def in_tf32():
        before = count("tf32_products") if EMULATED else 0
        product = (x @ torch.eye(128, dtype=dtype, device="cuda")).cpu()
        return count("tf32_products") > before if EMULATED else not torch.equal(product, x.cpu())

    x, matmul = torch.full((128, 128), 1 + 2**-15, dtype=dtype).cuda(), torch.backends.cuda.matmul
    assert not in_tf32()
    matmul.allow_tf32 = True
    try:
        assert (torch.get_float32_matmul_precision(), matmul.fp32_precision) == ("high", "tf32")
        is_single = dtype in (torch.float32, torch.complex64)
        assert in_tf32() == (is_single and cuda.is_tf32_supported())
    finally:
        torch.set_float32_matmul_precision("highest")
    assert not matmul.allow_tf32 and not in_tf32()
