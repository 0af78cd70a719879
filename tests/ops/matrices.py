"""Arrays for the tests of linear algebra and Fourier transforms."""

import os

import numpy as np
import pytest

import cygrad

DEVICE = os.environ.get("CYGRAD_TEST_DEVICE", "cpu")
each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])


def random(*shape, dtype=np.float64):
    real, imaginary = np.random.default_rng(shape).standard_normal((2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def adjoint(array):
    return array.conj().mT


def definite(*shape, dtype=np.float64):
    root = random(*shape, shape[-1], dtype=dtype)
    return root @ adjoint(root) + shape[-1] * np.eye(shape[-1], dtype=dtype)


def put(array):
    return cygrad.tensor(np.asarray(array), device=DEVICE)


def assert_close(tensor, expected):
    found, expected = tensor.numpy(force=True), np.asarray(expected)
    single = found.real.dtype == np.float32
    tolerance = (2e-4 if single else 1e-11) * np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(found, expected, 0, tolerance, strict=True)
