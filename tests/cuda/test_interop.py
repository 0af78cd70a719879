"""DLPack with CuPy, and NumPy's functions on tensors of a GPU."""

from types import SimpleNamespace

import numpy as np
import pytest

import cygrad as torch

from .support import EMULATED

pytestmark = pytest.mark.usefixtures("gpu")
real_cupy = pytest.mark.skipif(EMULATED, reason="the stand-in for CuPy makes and opens no capsules")


@real_cupy
@pytest.mark.parametrize("dtype", ["bool", "int64", "float16", "float32", "complex128"])
def test_cupy_takes_a_tensor(gpu, dtype):
    values = np.arange(1, 7).reshape(2, 3).astype(dtype)
    x = torch.tensor(values, device="cuda")
    array = gpu.array_module().from_dlpack(x.t())
    assert (array.dtype, array.tolist()) == (values.dtype, values.T.tolist())
    array[2, 0] = values[0, 2] = 0
    assert x.tolist() == values.tolist()
    del x
    torch.zeros(2, 3, dtype=getattr(torch, dtype), device="cuda")  # It would reuse a freed block.
    assert array.tolist() == values.T.tolist()


@real_cupy
@pytest.mark.parametrize("bare", [False, True], ids=["array", "capsule"])
def test_a_tensor_takes_an_array_of_cupy(gpu, bare):
    cupy = gpu.array_module()
    array = cupy.arange(6.0).reshape(2, 3)
    x = torch.from_dlpack(array.T.__dlpack__() if bare else array.T)
    assert (x.is_cuda, x.dtype, x.stride()) == (True, torch.float64, (1, 3))
    x.mul_(2)
    assert array.tolist() == [[0, 2, 4], [6, 8, 10]]
    del array
    cupy.zeros(6)  # It would reuse a freed block.
    assert x.tolist() == [[0, 6], [2, 8], [4, 10]]


def test_numpy_gets_only_a_copy():
    x = torch.arange(3.0, device="cuda")
    assert x.__dlpack_device__() == (2, 0)
    copy = torch.from_dlpack(x.__dlpack__(dl_device=(1, 0)))
    assert (copy.is_cuda, copy.tolist()) == (False, [0, 1, 2])
    with pytest.raises(ValueError, match="without a copy"):
        x.__dlpack__(dl_device=(1, 0), copy=False)


def test_numpy_code_stays_on_the_gpu():
    x = torch.tensor([1.0, 2.0], device="cuda", requires_grad=True)
    y = np.sum(np.float64(2) * (np.array([3, 4], np.float32) * np.square(x)))
    y.backward()
    assert (y.is_cuda, y.item(), x.grad.tolist()) == (True, 38, [12, 32])


def test_the_array_interface_goes_both_ways(gpu):
    x = torch.arange(6.0, device="cuda").view(2, 3)
    array = gpu.array_module().asarray(x.t())
    array += 1
    assert x.t().tolist() == array.tolist() == [[1, 4], [2, 5], [3, 6]]
    offer = SimpleNamespace(__cuda_array_interface__=x[:, 1].__cuda_array_interface__)
    shared, copied = torch.as_tensor(offer), torch.tensor(offer)
    shared.zero_()
    assert (x.tolist(), copied.is_cuda, copied.tolist()) == ([[1, 0, 3], [4, 0, 6]], True, [2, 5])
    assert x.bfloat16().__cuda_array_interface__["typestr"] == "<V2"
    assert not hasattr(x.cpu(), "__cuda_array_interface__")
    with pytest.raises(RuntimeError, match="requires grad"):
        x.requires_grad_().__cuda_array_interface__


def test_the_array_interface_keeps_the_device_and_who_may_write():
    x = torch.ones(3, device=torch.cuda.device_count() - 1)
    interface = x.__cuda_array_interface__
    shared = torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface))
    assert (shared.device, shared.data_ptr()) == (x.device, x.data_ptr())
    interface["data"] = (x.data_ptr(), True)
    fixed = torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface))
    assert fixed.__cuda_array_interface__["data"] == (x.data_ptr(), True)
    with pytest.raises(RuntimeError, match="read-only"):
        fixed.zero_()
    empty = SimpleNamespace(__cuda_array_interface__=x[:0].__cuda_array_interface__)
    assert torch.as_tensor(empty).shape == (0,)


@pytest.mark.parametrize("copy", [None, False, True])
def test_asarray_copies_an_offer_only_on_demand(copy):
    x = torch.ones(3, device="cuda")
    offer = SimpleNamespace(__cuda_array_interface__=x.__cuda_array_interface__)
    torch.asarray(offer, copy=copy).zero_()
    assert x.sum().item() == (3 if copy else 0)
