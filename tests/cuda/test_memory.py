"""Allocation, transfers, threads, and sharing memory with CuPy."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cygrad._backends import cuda
from cygrad._backends.cuda.errors import OutOfMemoryError

from .support import DTYPES, SUM, assert_agree, direct, mirror, sample


@pytest.mark.parametrize("nbytes", [1, 512, 513, 8193, 65536, 65537, 3_000_001, (64 << 20) + 1])
def test_a_block_is_counted_and_holds_its_bytes(gpu, nbytes):
    gc.collect()
    before = gpu.memory_allocated()
    gpu.reset_peak_memory()
    values = np.random.default_rng(0).integers(256, size=nbytes, dtype="u1")
    blocks = [mirror(gpu, values), mirror(gpu, ~values)]
    each = (gpu.memory_allocated() - before) / 2
    assert nbytes <= each <= max(nbytes * 1.125, nbytes + 512)
    assert np.array_equal(blocks[0].fetch(), values)
    del blocks
    assert gpu.memory_allocated() == before
    assert gpu.max_memory_allocated() == before + 2 * each
    gpu.empty_cache()


@pytest.mark.parametrize("nbytes", [1 << 45, 1 << 63])
def test_running_out_of_memory_is_an_error_that_passes(gpu, nbytes):
    before = gpu.memory_allocated()
    with pytest.raises(OutOfMemoryError, match="CUDA out of memory"):
        direct.allocate_and_release(gpu, nbytes)
    assert gpu.memory_allocated() == before
    assert_agree(gpu, direct.copy, sample(5, "f4"), sample(5, "f8", 1))


def test_new_threads_share_the_device(gpu):
    def work(seed):
        source = sample((2, 20000), "i4", seed)
        assert_agree(gpu, lambda *both: direct.reduce(SUM, *both, 1), sample((2, 1), "i8"), source)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(16)))


def test_each_device_in_turn(gpu):
    for index in [*range(cuda.device_count()), 0]:
        assert_agree(cuda.backend(index), direct.copy, sample(5, "f4"), sample(5, "f8", 1))
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        cuda.backend(cuda.device_count())


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("key", [..., np.s_[::-1, 1::2], np.s_[2, 3, ...], np.s_[:0]], ids=str)
def test_cupy_sees_the_same_elements(gpu, dtype, key):
    values = sample((4, 6), dtype)[key]
    ours = mirror(gpu, values)
    theirs = ours.expose()
    np.testing.assert_array_equal(theirs.get(), values, strict=True)
    assert values.size == 0 or ours.holds(theirs)
    theirs[...] = 1
    assert (ours.fetch() == 1).all()


def test_an_exposed_array_keeps_its_owner(gpu):
    ours = mirror(gpu, sample(4, "f4"))
    alive, theirs = weakref.ref(ours), ours.expose()[1:]
    del ours
    assert alive() is not None
    del theirs
    assert alive() is None


def test_only_cupy_arrays_have_an_address(gpu):
    with pytest.raises(TypeError, match="expected a cupy.ndarray"):
        mirror(gpu, sample(4, "f4")).holds(np.zeros(4))


def test_a_stream_that_would_not_wait_is_refused(gpu):
    ours, stream = mirror(gpu, sample(4, "f4")), gpu.array_module().cuda.Stream
    with stream():
        assert ours.expose().shape == (4,)
    with stream(non_blocking=True), pytest.raises(RuntimeError, match="non-blocking"):
        ours.expose()
