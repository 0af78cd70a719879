"""The host kernels along one dim against NumPy, at sizes that cross bundles and threads."""

import numpy as np
import pytest

import cygrad as torch

SHAPES = [((7,), 0), ((3, 5, 2), 1), ((6, 131), 0), ((2, 9, 257), 1), ((301, 203), 1), ((1, 1), 1)]
shapes = pytest.mark.parametrize(("shape", "dim"), SHAPES)
dtypes = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def with_ties_and_nans(shape, dtype):
    random = np.random.default_rng(0)
    values = random.integers(-9, 9, shape).astype(dtype)
    for special in (np.nan, np.inf, -np.inf, -0.0):
        values[random.random(shape) < 0.004 + 0.1 * (values.size < 100)] = special
    return values


def both_gradients(function, values):
    """From the host kernel, and from the operators that `create_graph` runs."""
    x = torch.tensor(values, requires_grad=True)
    y = function(x)
    weights = torch.tensor(np.random.default_rng(1).standard_normal(y.shape)).to(y.dtype)
    return [
        torch.autograd.grad(y, x, weights, True, create_graph)[0].detach().numpy()
        for create_graph in (False, True)
    ]


@shapes
@dtypes
@pytest.mark.parametrize("name", ["cumsum", "cumprod", "prod"])
def test_scans_and_their_gradients(name, shape, dim, dtype):
    values = np.random.default_rng(0).uniform(0.8, 1.2, shape).astype(dtype)
    values.flat[::11] = 0
    tolerance = 1000 * np.finfo(dtype).eps
    expected = getattr(np, name)(values, dim, np.float64)
    for layout in (values, np.asfortranarray(values)):
        result = getattr(torch.from_numpy(layout), name)(dim).numpy()
        np.testing.assert_allclose(result, expected, tolerance)
    native, composed = both_gradients(lambda x: getattr(x, name)(dim), values)
    np.testing.assert_allclose(native, composed, tolerance, tolerance)


@shapes
@dtypes
@pytest.mark.parametrize("largest", [True, False])
def test_topk_and_sort_are_stable_with_nan_on_top(shape, dim, dtype, largest):
    values = with_ties_and_nans(shape, dtype)
    ranks = np.unique(values, return_inverse=True)[1].reshape(shape)
    order = np.argsort(-ranks if largest else ranks, dim, kind="stable")
    x = torch.tensor(values)
    np.testing.assert_array_equal(x.argsort(dim, largest).numpy(), order)
    for k in {1, (shape[dim] + 1) // 2, shape[dim]} & {*range(65)} | {min(shape[dim], 64)}:
        np.testing.assert_array_equal(x.topk(k, dim, largest)[1].numpy(), order.take(range(k), dim))


@shapes
@dtypes
def test_ranks_are_those_of_a_stable_sort(shape, dim, dtype):
    values = with_ties_and_nans(shape, dtype)
    order = np.argsort(values, dim, kind="stable")
    x = torch.tensor(values)
    for k in {1, (shape[dim] + 2) // 3, shape[dim]}:
        np.testing.assert_array_equal(x.kthvalue(k, dim)[1].numpy(), order.take(k - 1, dim))
    numbers = (values == values).sum(dim, keepdims=True)
    middle = np.maximum(numbers - 1, 0) // 2
    first_nan = np.where(numbers < shape[dim], numbers, middle)
    for method, rank in ((x.nanmedian, middle), (x.median, first_nan)):
        expected = np.take_along_axis(order, rank, dim)
        np.testing.assert_array_equal(method(dim, True)[1].numpy(), expected)


@shapes
@dtypes
@pytest.mark.parametrize(("name", "ufunc"), [("cummax", np.maximum), ("cummin", np.minimum)])
def test_running_extremes_point_at_the_last_of_equals(name, ufunc, shape, dim, dtype):
    values = with_ties_and_nans(shape, dtype)
    extremes = ufunc.accumulate(values, dim)
    reached = np.where((values == extremes) | np.isnan(values), np.indices(shape)[dim], 0)
    found = getattr(torch.tensor(values), name)(dim)
    np.testing.assert_array_equal(found.values.numpy(), extremes)
    np.testing.assert_array_equal(found.indices.numpy(), np.maximum.accumulate(reached, dim))


@shapes
def test_only_the_last_scattered_value_gets_the_gradient(shape, dim):
    random = np.random.default_rng(0)
    index, target = torch.tensor(random.integers(shape[dim], size=shape)), torch.zeros(shape)
    values = random.random(shape, np.float32)
    np.testing.assert_array_equal(*both_gradients(lambda x: target.scatter(dim, index, x), values))


@shapes
@pytest.mark.parametrize("count", [1, 4, 300])
def test_gather_and_its_gradient_with_any_number_of_indices(shape, dim, count):
    random = np.random.default_rng(0)
    values = random.standard_normal(shape)
    index = random.integers(shape[dim], size=(*shape[:dim], count, *shape[dim + 1 :]))
    x = torch.tensor(values, requires_grad=True)
    picked = x.gather(dim, torch.tensor(index))
    np.testing.assert_array_equal(picked.detach().numpy(), np.take_along_axis(values, index, dim))
    picked.sum().backward()
    uses = np.apply_along_axis(np.bincount, dim, index, minlength=shape[dim])
    np.testing.assert_array_equal(x.grad.numpy(), uses)
