"""Results and gradients on the device under test, beside those of float64."""

import os

import numpy as np

import cygrad
from cygrad._core.tensor.values import host_array

DEVICE = os.environ.get("CYGRAD_TEST_DEVICE", "cpu")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def put(values, dtype=None):
    return cygrad.tensor(np.asarray(values), dtype=dtype, device=DEVICE)


def close(found, expected, tolerance):
    """To a share of the largest expected magnitude."""
    found, expected = (
        host_array(each) if isinstance(each, cygrad.Tensor) else np.asarray(each)
        for each in (found, expected)
    )
    assert found.shape == expected.shape
    scale = np.abs(expected).max(initial=0).item() or 1
    wide = np.promote_types(found.dtype, np.float64)
    np.testing.assert_allclose(
        found.astype(wide) / scale, expected.astype(wide) / scale, 0, tolerance, equal_nan=False
    )


def value_and_gradients(function, inputs, create_graph=False):
    leaves = [each.detach().requires_grad_() for each in inputs]
    result = function(*leaves)
    weights = put(1 + np.arange(result.numel()).reshape(result.shape) % 3 / 4, result.dtype)
    return result, *cygrad.autograd.grad(result, leaves, weights, create_graph=create_graph)


def follows_float64(function, inputs, dtype, tolerance):
    inputs = [put(each, dtype) for each in inputs]
    expected = value_and_gradients(function, [each.double() for each in inputs])
    for create_graph in (False, True):
        found = value_and_gradients(function, inputs, create_graph)
        for each, wanted in zip(found, expected, strict=True):
            assert each.dtype is dtype
            close(each, wanted, tolerance)
