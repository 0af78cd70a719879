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


def test_the_first_bad_index_of_a_large_tensor_is_named():
    index = cygrad.zeros(300_000, dtype=cygrad.int64)
    index[[123_456, 123_457, 299_999]] = cygrad.tensor([-6, 7, 2**63 - 1])
    with pytest.raises(IndexError, match="index -6 is out of bounds"):
        cygrad.ones(5)[index]
    for extreme in (2**63 - 1, -(2**63)):
        with pytest.raises(IndexError, match=str(extreme)):
            cygrad.ones(5)[cygrad.tensor([0, extreme])]


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 0, 1)])
@pytest.mark.parametrize("covered", [1, 2, 3])
def test_masks_on_every_layout(order, covered):
    values = np.arange(60.0).reshape(3, 4, 5).transpose(order)
    mask = np.random.default_rng(0).random(values.shape[:covered]) < 0.5
    x = cygrad.from_numpy(values.copy(order="K"))
    np.testing.assert_array_equal(x[cygrad.tensor(mask)].numpy(), values[mask])
    x[cygrad.tensor(mask)] = values[mask] = -1
    np.testing.assert_array_equal(x.numpy(), values)
