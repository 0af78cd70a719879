"""LU factors, solutions and inverses on the GPU agree with the CPU's."""

import pytest

import cygrad as torch
from cygrad import linalg

from .layer_checks import assert_like_cpu, normal

pytestmark = pytest.mark.usefixtures("gpu")
USES = "lapack_lu lapack_solve_triangular row_order"


def regular(*shape, dtype=torch.float64):
    """Well conditioned, with its large entries off the diagonal, so that rows are swapped."""
    n = shape[-1]
    return normal(*shape, n, dtype=dtype) + 3 * n**0.5 * torch.eye(n, dtype=dtype).roll(2, 0)


@pytest.mark.parametrize("shape", [(1,), (2, 3, 3), (32,), (2, 70)], ids=str)
def test_solve_and_inverse(shape):
    matrix = regular(*shape)
    assert_like_cpu(linalg.inv, matrix, uses=USES, slack=64)
    assert_like_cpu(linalg.solve, matrix, normal(*shape, 2).double(), uses=USES, slack=64)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64], ids=str)
def test_dtypes(dtype):
    inputs = regular(35, dtype=dtype), normal(35, dtype=dtype)
    assert_like_cpu(linalg.solve, *inputs, uses=USES, slack=64)


@pytest.mark.parametrize("shape", [(2, 70, 33), (33, 70), (5, 40), (40, 1)], ids=str)
def test_rectangular_factors(shape):
    matrix = normal(*shape, dtype=torch.float64)
    assert_like_cpu(linalg.lu_factor, matrix, uses="lapack_lu", slack=1024)


def test_factors_without_pivoting():
    matrix = regular(35).roll(-2, 0)
    assert_like_cpu(lambda x: linalg.lu_factor(x, pivot=False), matrix, uses="lapack_lu", slack=64)


def test_singular_matrices():
    matrices = regular(3, 40)
    matrices[1, :, 35] = matrices[2, :, 3] = matrices[2, :, 38] = 0
    assert linalg.inv_ex(matrices.cuda()).info.tolist() == [0, 36, 4]
    with pytest.raises(linalg.LinAlgError, match="Batch element 1"):
        linalg.inv(matrices.cuda())


def test_bad_pivots_raise_at_the_next_wait():
    pivots = torch.tensor([1, 3], dtype=torch.int32, device="cuda")
    eye = torch.eye(2, device="cuda")
    with pytest.raises(IndexError, match="out of bounds"):
        linalg.lu_solve(eye, pivots, eye).cpu()
