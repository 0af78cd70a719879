import numpy as np
import pytest

import cygrad
from tests.cpu.layouts import DTYPES, LAYOUTS, assert_equal, make_pair

# One call, several tiles, short rows, many dims, and enough for threads.
SHAPES = [(7,), (5, 6), (1025,), (700, 3), (37, 45), (3, 4, 5, 6, 7), (301, 1103)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["int16", "float16", "float32", "float64", "complex64"])
def test_any_layout_gives_the_same_values(shape, layout, dtype):
    a, x = make_pair(shape, dtype, layout)
    b, y = make_pair(shape, dtype, seed=1)
    assert_equal(x * y, a * b)
    assert_equal(x + 3, a + 3)
    assert_equal(x.contiguous(), a)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("layout", LAYOUTS[:-1])
def test_writing_in_place_leaves_the_gaps_alone(shape, layout):
    a, x = make_pair(shape, "float32", layout)
    expected, _ = make_pair(shape, "float32", layout)
    b, y = make_pair(shape[-1:], "float64", seed=1)
    x += y
    expected += b
    np.testing.assert_array_equal(a, expected)
    if a.base is not None:
        np.testing.assert_array_equal(a.base, expected.base)


@pytest.mark.parametrize("shape", [(2, 3, 4), (9, 31, 5), (5, 70, 1100)])
@pytest.mark.parametrize("dropped", [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)])
def test_broadcasting(shape, dropped):
    a, x = make_pair(shape, "float32")
    b, y = make_pair([1 if i in dropped else n for i, n in enumerate(shape)], "float32", seed=1)
    assert_equal(x - y, a - b)


@pytest.mark.parametrize("size", [5, 1500, 400_001])
def test_gradient_of_a_broadcast_scalar_is_the_sum(size):
    a, x = make_pair((size,), "float64")
    scale = cygrad.tensor(2.0, dtype=cygrad.float64, requires_grad=True)
    (x * scale).sum().backward()
    assert scale.grad.item() == a.sum()


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning", "ignore::UserWarning")
@pytest.mark.parametrize("source", DTYPES)
@pytest.mark.parametrize("target", DTYPES)
def test_conversion(source, target):
    for layout in LAYOUTS:
        a, x = make_pair((37, 45), source, layout)
        exact = a.real.astype("int64") if np.dtype(target).kind in "iu" else a
        assert_equal(x.to(getattr(cygrad, target)), exact.astype(target))


def test_every_half_converts_exactly():
    halves = np.arange(1 << 16, dtype="uint16").view("float16")
    assert_equal(cygrad.from_numpy(halves).to(cygrad.float32), halves.astype("float32"))


def test_floats_between_halves_round_to_even():
    steps = np.arange(0x7C00, dtype="uint16").view("float16").astype("float32")
    ties = (steps[1:] + steps[:-1]) / 2
    assert_equal(cygrad.from_numpy(ties).to(cygrad.float16), ties.astype("float16"))
