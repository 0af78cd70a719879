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
def test_cholesky_reads_one_triangle(dtype):
    matrix = definite(dtype, 7, 61)
    lower = np.where(np.tri(61, dtype=bool), matrix, np.nan)
    expected = np.linalg.cholesky(matrix)
    assert_close(torch.linalg.cholesky(torch.from_numpy(lower)), expected)
    assert_close(torch.linalg.cholesky(torch.from_numpy(lower).mH, upper=True).mH, expected)


@pytest.mark.parametrize("spoiler", [-1, np.nan])
def test_each_matrix_of_a_shared_batch_has_its_own_status(spoiler):
    matrices = torch.eye(80).repeat(7, 1, 1)
    matrices[5, 41, 41] = spoiler
    assert torch.linalg.cholesky_ex(matrices).info.tolist() == [0, 0, 0, 0, 0, 42, 0]


@each_dtype
@pytest.mark.parametrize("sizes", [(131, 101), (2, 91, 67), (50, 33, 9), (200, 40, 1)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.usefixtures("either_multiplier")
def test_solves(dtype, sizes, order):
    matrix, rhs = definite(dtype, *sizes[:-1]), normal(dtype, *sizes)
    rhs = rhs if order == "C" else rhs.mT.copy().mT
    b = torch.from_numpy(rhs)
    shuffled = np.roll(matrix, 5, -2)  # So that rows are swapped.
    factors = torch.linalg.lu_factor(torch.from_numpy(shuffled))
    for adjoint, system in enumerate((shuffled, shuffled.conj().mT)):
        found = torch.linalg.lu_solve(*factors, b, adjoint=bool(adjoint))
        assert_close(found, np.linalg.solve(system, rhs))
    size = sizes[-2]
    for upper, unit, flipped in np.ndindex(2, 2, 2):
        inside = np.tri(size, k=-unit, dtype=bool)
        inside = inside.T if upper else inside
        given = np.where(inside, matrix, np.nan)
        a = torch.from_numpy(given.mT.copy().mT if flipped else given)
        found = torch.linalg.solve_triangular(a, b, upper=bool(upper), unitriangular=bool(unit))
        system = matrix * inside + unit * np.eye(size, dtype=dtype)
        assert_close(found, np.linalg.solve(system, rhs))


@each_dtype
def test_threads_have_workspaces_of_their_own(dtype):
    matrix = definite(dtype, 41, 29)
    a = torch.from_numpy(matrix)
    values, vectors = torch.linalg.eigh(a)
    assert_close(vectors * values[:, None] @ vectors.mH, matrix)
    u, s, vh = torch.linalg.svd(a)
    assert_close(u * s[:, None] @ vh, matrix)
    assert_close(torch.matmul(*torch.linalg.qr(a)), matrix)


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("sizes", [(97,), (2, 199)])
def test_the_gradient_of_a_large_cholesky_factor_by_halves(sizes, upper, monkeypatch):
    matrix = torch.from_numpy(definite("float64", *sizes))
    weights = torch.from_numpy(normal("float64", 2, *matrix.shape))

    def derivatives():
        def loss(a, w):
            return (torch.linalg.cholesky(a, upper=upper).sin() * w).sum()

        first = torch.func.grad(loss)
        second = torch.func.grad(lambda a: first(a, weights[0]).square().sum())
        pushed = torch.func.jvp(lambda a: loss(a, weights[0]), (matrix,), (matrix,))[1]
        return torch.func.vmap(first, (None, 0))(matrix, weights), second(matrix), pushed

    found = derivatives()
    monkeypatch.setattr("cygrad._ops.decompositions.cholesky_triangular._WORTH_HALVING", 1000)
    for got, expected in zip(found, derivatives(), strict=True):
        assert_close(got, expected.numpy())
