import math

import numpy as np
import pytest
from scipy import special

import cygrad
from tests.cpu.layouts import LAYOUTS, REAL_DTYPES, assert_equal, make_pair

SHAPES = [(2, 3, 4), (17, 9, 33), (3, 20_001, 3), (5, 67, 1100)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["int8", "float32", "float64", "complex64"])
def test_sum_over_any_dims(shape, layout, dtype):
    a, x = make_pair(shape, dtype, layout)
    for dims in [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)]:
        assert_equal(x.sum(dims, keepdim=True), a.sum(dims, keepdims=True))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", REAL_DTYPES[1:])
def test_first_extreme_and_its_index(shape, layout, dtype):
    a, x = make_pair(shape, dtype, layout)
    for dim in range(3):
        assert_equal(x.max(dim).values, a.max(dim))
        assert_equal(x.max(dim).indices, a.argmax(dim))
        assert_equal(x.min(dim).indices, a.argmin(dim))


@pytest.mark.parametrize("position", [0, 7, 511, 512, 1098])
@pytest.mark.parametrize("dim", [0, 1])
def test_first_nan_beats_everything(position, dim):
    a = np.full((1100, 40), np.inf, "float32")
    a[[position, -1]] = np.nan
    x = cygrad.from_numpy(np.ascontiguousarray(np.moveaxis(a, 0, dim)))
    assert math.isnan(x.max().item())
    assert math.isnan(x.min().item())
    assert_equal(x.max(dim).indices, np.full(40, position))
    assert_equal(x.min(dim).indices, np.full(40, position))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 5e-7), ("float64", 2e-14)])
@pytest.mark.parametrize(("shape", "dim"), [((2, 1 << 21), 1), ((1 << 21, 2), 0)])
@pytest.mark.beyond_torch
def test_long_sums_stay_accurate(dtype, tolerance, shape, dim):
    a = np.full(shape, 0.1, dtype)
    total = cygrad.from_numpy(a).sum(dim).numpy()
    np.testing.assert_allclose(total, float(a[0, 0]) * shape[dim], rtol=tolerance)


@pytest.mark.parametrize("dims", [(0,), (1,), (0, 1)])
@pytest.mark.beyond_torch
def test_sums_do_not_depend_on_the_number_of_threads(dims):
    x = cygrad.from_numpy(np.random.default_rng(0).standard_normal((1001, 1203)))
    results = set()
    for threads in (1, 2, 5):
        cygrad.set_num_threads(threads)
        results.add(x.sum(dims).numpy().tobytes())
    assert len(results) == 1


def test_empty_groups_give_the_identity():
    x = cygrad.zeros(3, 0)
    assert x.sum(1).tolist() == [0, 0, 0]
    assert x.prod(1).tolist() == [1, 1, 1]
    assert np.isnan(x.mean(1).numpy()).all()


@pytest.mark.parametrize("shape", [(1, 2, 3), (5, 21, 10), (3, 40, 300), (2, 150, 700)])
@pytest.mark.parametrize("dim", [0, 1, 2])
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float16", 2e-2), ("float32", 2e-5), ("float64", 1e-12)]
)
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_softmax_and_its_gradient(shape, dim, dtype, tolerance, name):
    a, _ = make_pair(shape, dtype)
    g, grad = make_pair(shape, dtype, seed=1)
    x = cygrad.from_numpy(a + 1000).requires_grad_()
    result = getattr(x, name)(dim)
    result.backward(grad)
    a, g = a.astype("float64"), g.astype("float64")
    p = special.softmax(a, dim)
    if name == "softmax":
        expected = p * (g - (g * p).sum(dim, keepdims=True))
    else:
        expected = g - p * g.sum(dim, keepdims=True)
    values = getattr(special, name)(a, dim)
    np.testing.assert_allclose(result.detach().numpy(), values, tolerance, tolerance / 100)
    np.testing.assert_allclose(x.grad.numpy(), expected, tolerance, tolerance)


def test_softmax_gives_masked_entries_exactly_zero():
    x = cygrad.tensor([[0.0, -math.inf, 0.0]] * 20)
    assert x.softmax(1).tolist() == [[0.5, 0.0, 0.5]] * 20
