"""Factorisations and solves that are large enough for threads to share, against NumPy."""

import numpy as np
import pytest

import cygrad as torch

pytestmark = pytest.mark.usefixtures("three_threads")
each_dtype = pytest.mark.parametrize("dtype", ["float64", "complex128", "float32"])


def normal(dtype, *shape):
    parts = np.random.default_rng(len(shape)).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)


def definite(dtype, *shape):
    root = normal(dtype, *shape, shape[-1])
    return (root @ root.conj().mT / shape[-1] + np.eye(shape[-1])).astype(dtype)


def assert_close(tensor, expected):
    tolerance = 1000 * np.finfo(expected.dtype).eps * abs(expected).max()
    np.testing.assert_allclose(tensor.numpy(), expected, rtol=0, atol=tolerance)


@each_dtype
@pytest.mark.parametrize("shape", [(397,), (7, 61)])
def test_cholesky_reads_one_triangle(dtype, shape):
    matrix = definite(dtype, *shape)
    lower = np.where(np.tri(shape[-1], dtype=bool), matrix, np.nan)
    expected = np.linalg.cholesky(matrix)
    assert_close(torch.linalg.cholesky(torch.from_numpy(lower)), expected)
    assert_close(torch.linalg.cholesky(torch.from_numpy(lower).mH, upper=True).mH, expected)


@pytest.mark.parametrize("spoiler", [-1, np.nan])
def test_a_large_cholesky_names_the_minor_that_fails(spoiler):
    matrix = torch.eye(400)
    matrix[301, 301] = spoiler
    assert torch.linalg.cholesky_ex(matrix).info.item() == 302


@each_dtype
@pytest.mark.parametrize("sizes", [(131, 101), (2, 91, 67), (50, 33, 9), (200, 40, 1)])
@pytest.mark.parametrize("order", "CF")
def test_solves(dtype, sizes, order):
    matrix, rhs = definite(dtype, *sizes[:-1]), normal(dtype, *sizes)
    rhs = rhs if order == "C" else rhs.mT.copy().mT
    a, b = torch.from_numpy(matrix), torch.from_numpy(rhs)
    assert_close(torch.linalg.solve(a, b), np.linalg.solve(matrix, rhs))
    expected = np.linalg.solve(np.triu(matrix), rhs)
    assert_close(torch.linalg.solve_triangular(a, b, upper=True), expected)


@each_dtype
def test_threads_have_workspaces_of_their_own(dtype):
    matrix = definite(dtype, 41, 29)
    a = torch.from_numpy(matrix)
    values, vectors = torch.linalg.eigh(a)
    assert_close(vectors * values[:, None] @ vectors.mH, matrix)
    u, s, vh = torch.linalg.svd(a)
    assert_close(u * s[:, None] @ vh, matrix)
    assert_close(torch.matmul(*torch.linalg.qr(a)), matrix)
