import numpy as np
import pytest

import cygrad
from tests.cpu.layouts import DTYPES, LAYOUTS, assert_equal, make_pair


def repeated_rows(count):
    rows = np.random.default_rng(0).integers(-50, 50, count)
    return rows, cygrad.from_numpy(rows)


@pytest.mark.parametrize("width", [3, 300])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_gathering_rows_and_columns(width, layout, dtype):
    rows, index = repeated_rows(1000)
    a, x = make_pair((50, width), dtype, layout)
    assert_equal(x[index], a[rows])
    assert_equal(x.t()[:, index], a.T[:, rows])


@pytest.mark.parametrize("width", [3, 300])
@pytest.mark.parametrize("layout", LAYOUTS[:-1])
@pytest.mark.beyond_torch
def test_last_write_to_a_row_stays(width, layout):
    rows, index = repeated_rows(1000)
    a, x = make_pair((50, width), "float32", layout)
    b, values = make_pair((1000, width), "float32", seed=1)
    expected = a.copy()
    for row, value in zip(rows, b, strict=True):
        expected[row] = value
    x[index] = values
    assert_equal(x, expected)


@pytest.mark.parametrize("width", [3, 300])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_gradients_of_repeated_rows_add_up(width, dtype):
    rows, index = repeated_rows(1000)
    a, x = make_pair((50, width), dtype)
    g, grad = make_pair((1000, width), dtype, seed=1)
    x.requires_grad_()[index].backward(grad)
    expected = np.zeros_like(a)
    np.add.at(expected, rows, g)
    assert_equal(x.grad, expected)


@pytest.mark.parametrize("culprit", [50, -51, 2**63 - 1, -(2**63)])
@pytest.mark.beyond_torch
def test_bad_index_is_named_and_nothing_is_written(culprit):
    rows, index = repeated_rows(40_000)
    rows[-1] = culprit
    x = cygrad.zeros(50)
    with pytest.raises(IndexError, match=f"index {culprit} .* dimension 0 with size 50"):
        x[index] = 1.0
    assert_equal(x, np.zeros(50, "float32"))
