"""Gather and scatter agree with the CPU's, and a bad index is reported and never followed."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from .support import DTYPES, assert_agree, direct, holding, mirror, sample


def rows_of(whole, count):
    """The first row of a mirrored table, `count` times: offsets do the moving."""
    table = whole.fetch()
    return whole.window(as_strided(table, (count, table.shape[1]), (0, table.strides[1])))


def row_offsets(rows, count, columns):
    chosen = np.random.default_rng(0).integers(0, min(rows, count // 2 + 1), (count, 1))
    spread = chosen * (rows // (chosen.max(initial=0) + 1)) * columns
    return np.broadcast_to(holding(spread, "i8"), (count, columns))


@pytest.mark.parametrize("dtype", [each for each in DTYPES if each.kind == "i"], ids=str)
def test_locate(gpu, dtype):
    def run(offsets, rows, columns):
        direct.locate(offsets, rows, 100, -7, 0, True, False)
        direct.locate(offsets, columns, 100, 1 << 33, 1, True, True)

    assert_agree(gpu, run, sample((40, 9), "i8"), sample((40, 1), dtype, 1), sample(9, dtype, 2))


@pytest.mark.parametrize("count", [0, 5, 700])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_take(gpu, dtype, count):
    def run(out, whole, offsets):
        direct.take(out, rows_of(whole, count), offsets)

    arrays = sample((3, count), dtype).T, sample((50, 3), dtype, 1), row_offsets(50, count, 3)
    assert_agree(gpu, run, *arrays, slack=0)


# The sizes lead to one block, to a slot for each element, and to the hash table.
@pytest.mark.parametrize(("rows", "count"), [(9, 0), (9, 80), (50, 700), (9000, 200)])
@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_put_with_repeated_indices(gpu, dtype, accumulate, rows, count):
    def run(whole, values, offsets):
        direct.put(rows_of(whole, count), values, offsets, accumulate, whole)

    whole, values = sample((rows, 3), dtype), sample((count, 3), dtype, 1)
    if dtype.kind in "fc":  # Whole numbers add up exactly in any order.
        whole[...], values[...] = whole.round(), (8 * values).round()
    assert_agree(gpu, run, whole, values, row_offsets(rows, count, 3), slack=0)


def test_put_of_one_long_row(gpu):
    def run(whole, values, offsets):
        direct.put(rows_of(whole, 1), values, offsets, False, whole)

    offsets = np.broadcast_to(holding(500, "i8"), (1, 500))
    assert_agree(gpu, run, sample((3, 500), "f4"), sample((1, 500), "f4", 1), offsets, slack=0)


def test_eight_dims_into_a_reversed_table(gpu):
    shape = (3,) * 8

    def run(whole, values, offsets):
        table = whole.window(as_strided(whole.fetch(), shape, (0,) * 8))
        direct.put(table, values, offsets, False, whole)
        direct.take(values, table, offsets)

    offsets = holding(-np.abs(sample(shape, "i8", 2)), "i8")
    assert_agree(gpu, run, sample(100, "i4")[::-1], sample(shape, "i4", 1).T, offsets)


@pytest.mark.parametrize(("bad", "wrap"), [(4, True), (-5, True), (-1, False), (-(2**63), True)])
def test_a_bad_index_is_skipped_and_raised_once(gpu, bad, wrap):
    whole = mirror(gpu, holding([[10], [11], [12], [13]], "f4"))
    table = rows_of(whole, 3)
    offsets, out = mirror(gpu, sample((3, 1), "i8")), mirror(gpu, sample((3, 1), "f4"))
    direct.locate(offsets, mirror(gpu, holding([[2], [bad], [0]], "i8")), 4, 1, 7, wrap, False)
    direct.locate(offsets, mirror(gpu, holding(1, "i8")), 2, 1, 0, wrap, True)
    direct.take(out, table, offsets)
    direct.put(table, mirror(gpu, holding([[1], [2], [3]], "f4")), offsets, True, whole)
    with pytest.raises(IndexError, match=f"index {bad} is out .* dimension 7 with size 4"):
        gpu.synchronize()
    assert out.fetch().ravel().tolist() == [13, 0, 11]
    assert whole.fetch().ravel().tolist() == [10, 14, 12, 14]


def test_a_download_raises_it_too(gpu):
    offsets = mirror(gpu, sample(5000, "i8"))
    direct.locate(offsets, mirror(gpu, holding(9, "u1")), 4, 1, 0, False, False)
    with pytest.raises(IndexError, match="index 9"):
        offsets.fetch()
    gpu.synchronize()
