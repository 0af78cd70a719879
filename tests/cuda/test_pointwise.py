"""Copies and pointwise kernels agree with the CPU's, in every dtype and layout."""

import numpy as np
import pytest

from .support import DTYPES, assert_agree, direct, holding, mirror, sample

LARGE = 1 << 16  # From here on, kernels are specialised.


def layouts(rows, columns, dtype):
    """An output and three inputs, by name."""
    shape, size = (rows, columns), rows * columns

    def made(shape, seed, shift=0):
        return sample(shape, dtype, seed, shift)

    deep = (rows // 16, 2, 2, 2, 2, 2, 2, columns // 4)
    return {
        "contiguous": [made(shape, seed) for seed in range(4)],
        "odd length": [made(size + 3, seed) for seed in range(4)],
        "odd rows": [
            made((rows, columns + 1), 0),
            *(made(columns + 1, seed) for seed in (1, 2, 3)),
        ],
        "shifted inputs": [made(size, seed, seed) for seed in range(4)],
        "shifted output": [made(size, 0, 1), *(made(size, seed) for seed in (1, 2, 3))],
        "broadcast": [made(shape, 0), made(columns, 1), made((rows, 1), 2), made((), 3)],
        "scalars": [made(shape, 0), made(shape, 1), np.float64(3), np.int8(-2)],
        "strided": [
            made((rows, 2 * columns), 0)[:, ::2],
            made((columns, rows), 1).T,
            made(shape, 2)[::-1, ::-1],
            made((rows, columns + 8), 3)[:, :columns],
        ],
        "transposed": [made((columns, rows), seed).T for seed in range(4)],
        "eight dims": [made(deep, 0), made(deep[::-1], 1).T, made(deep, 2), made(deep[-3:], 3)],
    }


@pytest.mark.parametrize("layout", layouts(16, 4, bool))
@pytest.mark.parametrize("dtype", DTYPES[1:], ids=str)
@pytest.mark.parametrize("rows", [32, 512])
def test_formula(gpu, rows, dtype, layout):
    arrays = layouts(rows, LARGE // 512, dtype)[layout]
    assert_agree(gpu, lambda out, *inputs: direct.blend(dtype, out, inputs), *arrays)


@pytest.mark.parametrize("size", [0, 1, 257, LARGE + 1])
def test_mixed_dtypes_and_writing_over_an_input(gpu, size):
    def run(out, mask, half):
        direct.blend(np.dtype("f4"), out, (mask, half, out))

    assert_agree(gpu, run, sample(size, "f4"), sample(size, bool, 1), sample(size, "f2", 2))


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_every_conversion_is_exact(gpu, source):
    edges = [0.0, -0.0, 0.5, -1.5, 255.9, -129, 65520, 2**31, 2**24 + 1, 1e-7, 1e-40, 1 + 2**-11]
    edges += [1 + 2**-11 + 2**-40, 2.0**63, -(2.0**63), 1e300, np.inf, -np.inf, np.nan]
    if source.kind not in "fc":
        edges = [0, 1, -1, 255, 256, 65520, 2**24 + 1, 2**53 + 2**29 + 1, -(2**63), 2**63 - 1]
    with np.errstate(all="ignore"):
        values = holding(np.array([*edges, 2j] if source.kind == "c" else edges), source)
    for target in DTYPES:
        assert_agree(gpu, direct.copy, sample(values.shape, target), values, slack=0)
        assert_agree(gpu, direct.copy, sample(3, target), values[3], slack=0)


@pytest.mark.parametrize("target", DTYPES, ids=str)
def test_large_conversions(gpu, target):
    assert_agree(gpu, direct.copy, sample(LARGE, target), sample(LARGE, "f4", 1), slack=0)
    assert_agree(gpu, direct.copy, sample(LARGE, "f8"), sample(LARGE, target, 1), slack=0)


def test_a_copy_keeps_every_bit_of_a_half(gpu):
    patterns = np.arange(1 << 16).astype("u2")
    out = mirror(gpu, sample(1 << 16, "f2"))
    direct.copy(out, mirror(gpu, patterns.view("f2")))
    np.testing.assert_array_equal(out.fetch().view("u2"), patterns)


@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (31, 33), (41, 50), (300, 301), (2,) * 8])
@pytest.mark.parametrize("dtype", [each for each in DTYPES if each.kind in "fc"], ids=str)
def test_summed_formula(gpu, dtype, shape):
    def run(out, *inputs):
        direct.blend(dtype, out, inputs, extent=inputs[0])

    inputs = sample(shape, dtype, 1), sample(shape[::-1], dtype, 2).T, np.float64(0.25)
    assert_agree(gpu, run, sample((), dtype), *inputs, slack=8)


def test_a_host_array_is_refused(gpu):
    on_host = direct.Mirror(gpu, sample(4, "f4"), True)
    with pytest.raises(RuntimeError, match="same device"):
        direct.copy(mirror(gpu, sample(4, "f4")), on_host)
