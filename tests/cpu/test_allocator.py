import pytest

import cygrad


@pytest.mark.parametrize("size", [65, 1000, 100_001, 3_000_001])
def test_blocks_are_aligned(size):
    assert cygrad.empty(size, dtype=cygrad.uint8).numpy().ctypes.data % 64 == 0


def test_freed_block_is_cached_and_reused(run_python):
    process = run_python(
        """
        start = cpu.allocated_bytes()
        for step in range(2):
            x = cygrad.empty(1 << 20)
            print(cpu.allocated_bytes() - start >> 20, cpu.cached_bytes() >> 20)
            del x
            print(cpu.allocated_bytes() - start >> 20, cpu.cached_bytes() >> 20)
        cpu.empty_cache()
        print(cpu.cached_bytes())
        """,
        CYGRAD_CACHE_MB="64",
    )
    assert process.stdout.splitlines() == ["4 0", "0 4", "4 0", "0 4", "0"], process.stderr


@pytest.mark.parametrize("megabytes", [0, 5])
def test_cache_keeps_to_its_bound(run_python, megabytes):
    process = run_python(
        """
        tensors = [cygrad.empty(1 << 18) for _ in range(20)]
        del tensors
        print(cpu.cached_bytes())
        """,
        CYGRAD_CACHE_MB=str(megabytes),
    )
    assert int(process.stdout) == megabytes << 20


def test_growing_sizes_do_not_pile_up_in_the_cache(run_python):
    process = run_python(
        """
        for megabytes in range(1, 65):
            cygrad.empty(megabytes << 18)
        print(cpu.cached_bytes() >> 20)
        """,
        CYGRAD_CACHE_MB="1024",
    )
    assert 64 <= int(process.stdout) <= 96


@pytest.mark.parametrize("kind", [RuntimeError, MemoryError])
def test_failure_names_the_size(kind):
    with pytest.raises(kind, match=f"{1 << 57} bytes"):
        cygrad.empty(1 << 57, dtype=cygrad.uint8)
