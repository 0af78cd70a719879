"""Reductions and softmax agree with the CPU's, for every shape of team."""

import numpy as np
import pytest

from .support import (
    DTYPES,
    FLOATS,
    MAXIMUM,
    MINIMUM,
    PRODUCT,
    SUM,
    assert_agree,
    direct,
    holding,
    sample,
)

# A shape, and the dim to work along.
ALONG_ONE_DIM = [
    ((1,), 0),
    ((5,), 0),
    ((1000,), 0),
    ((70001,), 0),
    ((33, 10), 1),
    ((33, 10), 0),
    ((700, 130), 1),
    ((3, 20000), 1),
    ((9000, 3), 0),
    ((1100, 70), 0),
    ((17000, 3), 1),
    ((5, 37, 6), 1),
    ((4, 1, 6), 1),
]
ALONG_ANY_DIMS = [
    *((shape, (dim,)) for shape, dim in ALONG_ONE_DIM),
    ((), ()),
    ((3, 4), ()),
    ((9, 5, 11, 4), (0, 2)),
    ((40, 3, 500), (0, 2)),
    ((2, 3) * 3 + (2,) * 8, tuple(range(0, 14, 2))),
]
LAYOUTS = {
    "contiguous": sample,
    "transposed": lambda shape, dtype: sample(shape[::-1], dtype).T,
    "reversed": lambda shape, dtype: sample((*shape, 2), dtype)[(np.s_[::-1],) * len(shape)][
        ..., 0
    ],
    "expanded": lambda shape, dtype: np.broadcast_to(sample(shape[-1:], dtype), shape),
}


def kept(shape, dims):
    return tuple(1 if dim in dims else size for dim, size in enumerate(shape))


def check_reduce(gpu, kind, source, dims, dtype, divisor=1, slack=1):
    out = sample(kept(source.shape, dims), dtype, 1)
    assert_agree(gpu, lambda *both: direct.reduce(kind, *both, divisor), out, source, slack=slack)


def check_arg_reduce(gpu, kind, source, dim):
    outputs = [sample(kept(source.shape, [dim]), dtype, 1) for dtype in (source.dtype, "i8")]
    assert_agree(gpu, lambda *all: direct.arg_reduce(kind, *all, dim), *outputs, source, slack=0)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("shape", "dims"), ALONG_ANY_DIMS, ids=str)
def test_sum(gpu, shape, dims, layout):
    check_reduce(gpu, SUM, LAYOUTS[layout](shape, "i4"), dims, "i8")


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_each_kind_in_each_dtype(gpu, dtype):
    total = dtype if dtype.kind in "fc" else "i8"
    check_reduce(gpu, SUM, sample((2, 20000), dtype), [1], total, divisor=200, slack=4)
    check_reduce(gpu, PRODUCT, sample((5, 40), dtype), [0], total, slack=4)
    for kind in (MAXIMUM, MINIMUM) if dtype.kind != "c" and dtype != "u8" else ():
        check_reduce(gpu, kind, sample((2, 20000), dtype), [1], dtype, slack=0)
        check_arg_reduce(gpu, kind, sample((2, 20000), dtype), 1)


def test_the_output_chooses_the_lane(gpu):
    check_reduce(gpu, SUM, sample((4, 50), "f8"), [1], "i2")
    check_reduce(gpu, SUM, sample((4, 50), "i1"), [1], "f4", divisor=50)
    check_reduce(gpu, SUM, holding([[0, 0], [0, 1], [1, 1]], bool), [1], bool)


@pytest.mark.parametrize("kind", [SUM, PRODUCT])
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (2, 0, 0)])
def test_empty(gpu, kind, shape):
    check_reduce(gpu, kind, sample(shape, "f4"), [1], "f4")
    check_reduce(gpu, kind, sample(shape, "f4"), [1], "f4", divisor=0)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("shape", "dim"), ALONG_ONE_DIM, ids=str)
def test_the_first_extreme_wins(gpu, shape, dim, layout):
    check_arg_reduce(gpu, MAXIMUM, LAYOUTS[layout](shape, "i4"), dim)


@pytest.mark.parametrize("kind", [MAXIMUM, MINIMUM])
@pytest.mark.parametrize("length", [9, 20000])
def test_nan_and_infinity(gpu, kind, length):
    source = sample((4, length), "f4")
    source[0, [3, -2]], source[1], source[2] = np.nan, -np.inf, np.inf
    check_reduce(gpu, kind, source, [1], "f4", slack=0)
    check_arg_reduce(gpu, kind, source, 1)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("shape", "dim"), [*ALONG_ONE_DIM, ((0, 3), 1), ((3, 0), 1)], ids=str)
def test_softmax(gpu, shape, dim, dtype, log):
    source, grad, out = (sample(shape, dtype, seed) for seed in range(3))
    slack = 2 if log else 8 / max(shape[dim], 1) ** 0.5
    assert_agree(gpu, lambda *both: direct.softmax(log, *both, dim), out, source, slack=slack)

    def backward(*arrays):
        direct.softmax_backward(log, *arrays, dim)

    weights = holding(np.abs(source) / max(shape[dim], 1) ** 0.5 - 3 * log, dtype)
    assert_agree(gpu, backward, out, grad, weights, slack=2 if dtype == "f2" else 16)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("length", [6, 9000])
def test_softmax_of_extreme_values(gpu, log, length):
    source = sample((6, length), "f4")
    source[0, :-1], source[1], source[2, 1], source[3, 2] = -np.inf, -np.inf, np.inf, np.nan
    source[4] += 1e4
    source[5] = np.finfo("f4").min
    assert_agree(
        gpu, lambda *both: direct.softmax(log, *both, 1), sample(source.shape, "f4"), source
    )
