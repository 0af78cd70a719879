"""Counterparts against NumPy on large integers, narrow dtypes and values that are not finite."""

import numpy as np
import pytest
import scipy.special

import cygrad as torch

TIMES = 1_700_000_001 + np.array([0, 1, 3, 7])
BYTES = np.array([200, 3, 44, 255], np.uint8)
SIGNAL = np.array([1, 2, 5, 3], np.float32)
HOLED = np.array([1, np.nan, 5, 3])


def assert_same(found, expected, tolerance=1e-12):
    found = found.numpy(force=True) if isinstance(found, torch.Tensor) else found
    np.testing.assert_allclose(found, expected, tolerance, tolerance)


def batched(function, array):
    """Under vmap even integers are tracked, so that NumPy cannot answer in our place."""
    return torch.vmap(function)(torch.tensor(array[None]))[0]


@pytest.mark.parametrize(
    "function",
    [
        np.mean,
        np.std,
        np.median,
        np.sin,
        np.sqrt,
        lambda x: np.subtract(x, 1.7e9),
        lambda x: np.divide(x, 7),
        lambda x: np.isclose(x, TIMES[0], 0, 2),
        lambda x: np.searchsorted(x, 1_700_000_002.5),
    ],
)
def test_integers_compute_in_double_precision(function):
    assert_same(function(torch.tensor(TIMES)), function(TIMES), 1e-9)
    assert_same(batched(function, TIMES), function(TIMES), 1e-9)


def test_a_scalar_times_integers_is_the_tensors_operator():
    assert (np.float64(2) * torch.arange(3)).dtype is torch.float32


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.less(x, 300),
        lambda x: np.equal(x, 300),
        lambda x: np.greater(x, -1),
        lambda x: np.add(x, np.int64(100)),
        lambda x: np.maximum(x, np.array(300)),
        lambda x: np.append(x, 300),
        lambda x: np.searchsorted(x[1:], 300),
        lambda x: np.dot(x, 2),
        lambda x: np.kron(x, 2),
        lambda x: np.polysub([1, 2], x),
        lambda x: np.pad(x, 4, "linear_ramp"),
    ],
)
def test_numbers_do_not_wrap_beside_bytes(function):
    assert_same(batched(function, BYTES), function(BYTES))


@pytest.mark.parametrize("times", [TIMES, TIMES.astype(float).tolist()], ids=["array", "list"])
@pytest.mark.parametrize(
    "function",
    [
        lambda y, t: np.interp([TIMES[0] + 2, TIMES[0] + 4.5], t, y),
        np.gradient,
        np.trapezoid,
        lambda y, t: np.polyfit(t, y, 1)[0],
        lambda y, t: np.histogram(t, 2, weights=y)[0],
        lambda y, t: np.histogram(TIMES + 1, t, weights=y)[0],
    ],
)
def test_times_stay_apart_beside_single_precision(function, times):
    found = function(torch.tensor(SIGNAL, requires_grad=True), times)
    assert found.requires_grad
    assert_same(found, function(SIGNAL, times), 1e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.convolve(np.arange(6.0), x),
        lambda x: np.correlate(x, np.arange(6.0) * 1j, "same"),
        lambda x: np.interp([0, 0.5, 2, 2.5], np.arange(4), x),
        lambda x: np.poly(x),
        lambda x: np.median(np.append(x[:1], -np.inf)),
    ],
)
def test_nan_reaches_what_it_does_in_numpy(function):
    assert_same(function(torch.tensor(HOLED, requires_grad=True)), function(HOLED))


def test_beta_of_a_huge_and_a_small_argument():
    a, b = np.array([1e12, 0.5, 2e3, 1e15]), np.array([0.5, 1e9, 3e3, 3.0])
    x = torch.tensor(a, requires_grad=True)
    found = scipy.special.betaln(x, b)
    assert_same(found, scipy.special.betaln(a, b))
    assert torch.autograd.grad(found[0], x)[0][0].item() == pytest.approx(-0.5e-12, 1e-3, 0)


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32, np.uint64])
def test_wide_unsigned_arrays_are_operands_and_indices(dtype):
    x, array = torch.tensor([1.0, 2.0], requires_grad=True), np.array([1, 60_000], dtype)
    assert np.dot(array, x).item() == 120_001
    assert np.add(x, dtype(60_000)).tolist() == [60_001, 60_002]
    assert np.take(x, array % 2).tolist() == [2, 1]


def test_an_integer_beyond_int64_keeps_its_value():
    assert np.dot(np.array([2**63], np.uint64), torch.ones(1, requires_grad=True)) == 2.0**63


def test_pandas_objects_are_constants():
    pandas = pytest.importorskip("pandas")
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    table = pandas.DataFrame({"a": [1, 2], "b": [0.5, 0.25]}, index=[7, 3])
    found = np.multiply(x, table["a"]) + np.dot(table, x) + np.where(table["a"] > 1, x, 0.1)
    assert_same(found, [3.1, 8.5], 1e-7)
    found.sum().backward()
    assert x.grad.tolist() == [4, 3.75]
