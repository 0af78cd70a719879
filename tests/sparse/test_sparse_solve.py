import numpy as np
import pytest
import scipy.sparse.linalg

import cygrad
from cygrad import sparse

from .helpers import LAYOUTS, assert_same, check_derivatives, randn, sparse_of


def regular(values, layout):
    return sparse_of(values, (5, 5), layout) + 4 * cygrad.eye(5, dtype=values.dtype).to_sparse()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [cygrad.float64, cygrad.complex128])
@pytest.mark.parametrize(("shape", "left"), [((5,), True), ((5, 2), True), ((2, 5), False)])
def test_solutions_and_their_derivatives(layout, dtype, shape, left):
    values, loads = randn(12, dtype=dtype), randn(*shape, dtype=dtype)

    def solve(values, loads):
        return sparse.spsolve(regular(values, layout), loads, left=left)

    wanted = cygrad.linalg.solve(regular(values, layout).to_dense(), loads, left=left)
    assert_same(solve(values, loads), wanted)
    check_derivatives(solve, values, loads)


def test_all_derivatives_share_one_factorisation(monkeypatch):
    calls, original = [], scipy.sparse.linalg.splu
    monkeypatch.setattr(
        scipy.sparse.linalg, "splu", lambda a, **k: calls.append(a) or original(a, **k)
    )
    hessian = cygrad.func.hessian(
        lambda v: sparse.spsolve(regular(v, "csr"), randn(5).float()).sum()
    )
    assert hessian(randn(12).float()).dtype is cygrad.float32
    assert len(calls) == 1


def test_a_dominant_diagonal_with_symmetric_places():
    line = scipy.sparse.diags_array([-1.5, 2.0, -0.5], offsets=[-1, 0, 1], shape=(20, 20))
    matrix, x = sparse.from_scipy(scipy.sparse.kronsum(line, line)), randn(400)
    assert_same(sparse.spsolve(matrix, matrix @ x), x)


def free_chain(n):
    """Nothing holds it, so it is singular. Rounding leaves its last pivot just off zero."""
    stiffness = np.random.default_rng(0).uniform(1, 2, n - 1)
    stretch = scipy.sparse.eye_array(n - 1, n, k=1) - scipy.sparse.eye_array(n - 1, n)
    return stretch.T @ scipy.sparse.diags_array(stiffness) @ stretch


@pytest.mark.parametrize(
    "matrix",
    [
        [[1.0, 2], [2, 4]], [[1.0, 1], [0, 0]], [[1.0, 0], [1, 0]], [[0.0, 0], [0, 0]],
        [[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]], [[np.nan, 0], [0, 1]],
        free_chain(10), free_chain(5000),
    ],
)  # fmt: skip
def test_a_singular_matrix_raises(matrix):
    matrix = sparse.from_scipy(scipy.sparse.csr_array(matrix))
    with pytest.raises(cygrad.linalg.LinAlgError):
        sparse.spsolve(matrix, cygrad.ones(len(matrix), dtype=cygrad.float64))


@pytest.mark.parametrize("side", [0, 1])
def test_bad_scaling_is_not_singular(side):
    scales = cygrad.logspace(-100, 100, 5, dtype=cygrad.float64)
    matrix, x = regular(randn(12), "csr") * scales.unsqueeze(side), randn(5)
    x = x if side else x / scales
    assert_same(sparse.spsolve(matrix, matrix @ x) / x, cygrad.ones_like(x))


@pytest.mark.parametrize(
    ("shape", "loads", "message"),
    [((4, 5), randn(4), "square"), ((5, 5), randn(4), "fit"), ((5, 5), randn(5).float(), "dtype")],
)
def test_arguments_that_do_not_fit(shape, loads, message):
    with pytest.raises(RuntimeError, match=message):
        sparse.spsolve(sparse_of(randn(9), shape), loads)
