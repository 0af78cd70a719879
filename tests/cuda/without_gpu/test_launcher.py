"""What the emulated driver can count, and real CuPy arrays over exposed memory."""

from types import SimpleNamespace

import numpy as np
import pytest

from cygrad._backends.cuda import libraries
from cygrad._backends.cuda.gpu import CudaBackend
from tests.cuda.emulation import count
from tests.cuda.support import NORMAL, SUM, direct, holding, mirror, sample


def test_nothing_waits_and_small_work_is_one_launch(gpu):
    waits, launches = count("waits"), count("launches")
    out, matrix = (mirror(gpu, sample((1, 8, 8), "f4")) for _ in range(2))
    total, scalar = mirror(gpu, sample((1, 1, 1), "f4")), mirror(gpu, np.float64(2))
    offsets, index = (mirror(gpu, holding(np.zeros((1, 8, 8)), "i8")) for _ in range(2))
    direct.copy(out, scalar)
    direct.blend(np.dtype("f4"), out, (matrix, scalar, scalar))
    direct.blend(np.dtype("f4"), total, (matrix, scalar, scalar), extent=matrix)
    direct.reduce(SUM, total, matrix, 1)
    direct.softmax(True, out, matrix, 2)
    direct.matmul(out, matrix, matrix)
    direct.locate(offsets, index, 1, 1, 0, False, False)
    direct.take(out, matrix, offsets)
    direct.put(out, matrix, offsets, False, out)
    direct.random(NORMAL, out, gpu.random_state(0))
    assert (count("waits") - waits, count("launches") - launches) == (0, 10)
    out.fetch()
    assert count("waits") - waits == 1


def test_cublas_takes_transposes_as_they_lie(gpu):
    products, launches = count("products"), count("launches")
    left, right = mirror(gpu, sample((2, 70, 3), "f4").mT), mirror(gpu, sample((2, 70, 5), "f4"))
    direct.matmul(mirror(gpu, sample((2, 3, 5), "f4")), left, right)
    assert (count("products") - products, count("launches") - launches) == (1, 0)


def test_spare_blocks_are_reused_and_given_back(gpu):
    from tests.cuda.emulation.runtime import CAPACITY, Memory

    gpu.empty_cache()
    before = Memory.in_use
    for _ in range(3):
        direct.allocate_and_release(gpu, 32 << 20)
    assert Memory.in_use == before + (32 << 20)
    direct.allocate_and_release(gpu, CAPACITY - before - (1 << 20))
    assert Memory.in_use == before


@pytest.mark.parametrize("key", [..., np.s_[::-1, 1::2], np.s_[2, 3, ...], np.s_[::-1, ::-1]])
def test_the_real_cupy_accepts_an_exposed_array(gpu, monkeypatch, key):
    from tests.cuda.emulation.array import real

    # Views need no driver; the allocator and the streams do.
    members = {name: getattr(real.cuda, name) for name in ("UnownedMemory", "MemoryPointer")}
    cuda = SimpleNamespace(**vars(gpu.array_module().cuda) | members)
    monkeypatch.setattr(libraries, "cupy", lambda: SimpleNamespace(cuda=cuda, ndarray=real.ndarray))
    values = sample((4, 6), "c8")[key]
    gpu.synchronize()  # The second back end has a stream of its own.
    ours = mirror(CudaBackend(0), values)
    gpu.synchronize()
    theirs = ours.expose()
    assert type(theirs) is real.ndarray
    assert (theirs.shape, theirs.strides, theirs.dtype) == (values.shape, values.strides, "c8")
    assert ours.holds(theirs)
