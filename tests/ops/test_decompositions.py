"""Factorisations and solvers: values against NumPy and SciPy, failures, and special points."""

import numpy as np
import pytest
import scipy.linalg

import cygrad as torch
from cygrad import linalg
from cygrad._ops.decompositions import lu_solvers
from cygrad.autograd import grad, gradcheck, gradgradcheck
from tests.ops.matrices import DEVICE, adjoint, assert_close, definite, each_dtype, put, random

SHAPES = [(4, 4), (2, 5, 3), (2, 3, 5), (9, 2, 2), (0, 2, 2), (3, 0), (0, 3)]
each_shape = pytest.mark.parametrize("shape", SHAPES, ids=str)


@each_dtype
def test_cholesky_reads_one_triangle(dtype):
    a = definite(2, 4, dtype=dtype)
    lower = np.linalg.cholesky(a)
    assert_close(linalg.cholesky(put(np.tril(a))), lower)
    assert_close(linalg.cholesky(put(np.triu(a)), upper=True), adjoint(lower))
    b = random(3, 1, 4, 2, dtype=dtype)
    assert_close(put(b).cholesky_solve(put(lower + np.triu(a, 1))), np.linalg.solve(a, b))
    assert_close(torch.cholesky_inverse(put(adjoint(lower)), True), np.linalg.inv(a))


@pytest.mark.parametrize("bad", [-1.0, 0.0, np.nan])
def test_cholesky_names_the_matrix_and_minor_that_fail(bad):
    a = put(np.stack([np.eye(3), np.diag([1, bad, 1])]))
    with pytest.raises(linalg.LinAlgError, match="Batch element 1.*order 2"):
        linalg.cholesky(a)
    assert linalg.cholesky_ex(a).info.tolist() == [0, 2]


def test_cholesky_has_a_symmetric_gradient():
    a = put(definite(3)).requires_grad_()
    (found,) = grad(2 * linalg.cholesky(a).diagonal().log().sum(), a)
    assert_close(found, np.linalg.inv(definite(3)))


@each_dtype
@pytest.mark.parametrize("columns", [1, 3])
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_triangular_systems_in_each_layout(dtype, columns, upper, orders):
    a, b = definite(4, dtype=dtype) + random(4, 4, dtype=dtype), random(4, columns, dtype=dtype)
    x, y = (put(m) if o == "C" else put(m.T.copy()).T for m, o in zip((a, b), orders, strict=True))
    expected = scipy.linalg.solve_triangular(a, b, lower=not upper)
    assert_close(linalg.solve_triangular(x, y, upper=upper), expected)
    assert_close(linalg.solve_triangular(x.T, y.T, upper=not upper, left=False), expected.T)
    assert_close(y, b)


@each_dtype
@each_shape
def test_factors_multiply_back(dtype, shape):
    a, k = random(*shape, dtype=dtype), min(shape[-2:])
    p, lower, upper = linalg.lu(put(a))
    assert_close(p @ lower @ upper, a)
    for mode in ("reduced", "complete"):
        q, r = linalg.qr(put(a), mode)
        assert_close(q @ r.triu(), a)
        assert_close(q.mH @ q, np.broadcast_to(np.eye(q.shape[-1], dtype=dtype), (q.mH @ q).shape))
    for full in (False, True):
        u, s, vh = linalg.svd(put(a), full)
        assert (u.shape[-1], vh.shape[-2]) == (shape[-2:] if full else (k, k))
        assert_close(u[..., :k] * s[..., None, :] @ vh[..., :k, :], a)
    assert_close(linalg.svdvals(put(a)), np.linalg.svd(a, compute_uv=False))


@each_dtype
@each_shape
def test_elimination_by_columns_gives_lapacks_results(dtype, shape):
    a = random(*shape, dtype=dtype)
    a[..., 1:2] = 0
    expected = linalg.lu_factor_ex(torch.tensor(a))
    for found, wanted in zip(lu_solvers.factor(put(a), True), expected, strict=True):
        assert_close(found, wanted.numpy())


@each_dtype
@pytest.mark.parametrize("batch", [(), (2,), (9,)])
def test_solvers_agree_with_numpy(dtype, batch):
    a, b = random(*batch, 3, 3, dtype=dtype), random(2, 1, 3, 2, dtype=dtype)
    assert_close(linalg.inv(put(a)), np.linalg.inv(a))
    assert_close(linalg.solve(put(a), put(b)), np.linalg.solve(a, b))
    assert_close(linalg.solve(put(a), put(b[0, 0, :, 0])), np.linalg.solve(a, b[0, 0, :, 0]))
    found = linalg.lu_solve(*linalg.lu_factor(put(a)), put(b), adjoint=True)
    assert_close(found, np.linalg.solve(adjoint(a), b))


@pytest.mark.parametrize("batch", [1, 9])
def test_singular_matrices_raise_unless_the_status_is_asked_for(batch):
    a = put(np.ones((batch, 2, 2)))
    for function in (linalg.inv, linalg.lu_factor, lambda a: linalg.solve(a, a)):
        with pytest.raises(linalg.LinAlgError, match="singular"):
            function(a)
    for function in (linalg.inv_ex, linalg.lu_factor_ex, lambda a: linalg.solve_ex(a, a)):
        assert function(a).info.tolist() == [2] * batch


@each_dtype
def test_eigenvectors(dtype):
    a = definite(2, 4, dtype=dtype)
    values, vectors = linalg.eigh(put(np.triu(a)), "U")
    assert_close(vectors * values[:, None] @ vectors.mH, a)
    assert_close(linalg.eigvalsh(put(np.tril(a))), np.linalg.eigvalsh(a))
    a = random(2, 4, 4, dtype=dtype)
    values, vectors = linalg.eig(put(a))
    assert_close(vectors * values[:, None], a @ vectors.numpy(force=True))
    assert_close(linalg.eigvals(put(a)).sum(-1), np.trace(a, 0, 1, 2) + np.complex64(0))


@pytest.mark.parametrize(
    "values",
    [
        linalg.eigvalsh,
        linalg.svdvals,
        lambda a: linalg.eigh(a).eigenvalues,
        lambda a: linalg.eig(a).eigenvalues.real,
        lambda a: linalg.svd(a).S,
    ],
)
def test_repeated_values_have_a_finite_gradient(values):
    a = put(np.eye(3)).requires_grad_()
    assert_close(grad((values(a) ** 2).sum(), a)[0], 2 * np.eye(3))


@pytest.mark.parametrize("function", [linalg.eigh, linalg.eig, linalg.svd])
def test_a_loss_that_depends_on_a_phase_is_refused(function):
    a = put(definite(3, dtype=np.complex128)).requires_grad_()
    with pytest.raises(RuntimeError, match="phase"):
        function(a)[-1].imag.sum().backward()


@pytest.mark.parametrize("shape", [(4, 2), (2, 4)])
def test_gradients_of_the_polar_factor_and_the_null_space(shape):
    def invariants(a):
        u, _, vh = linalg.svd(a)
        return u[:, :2] @ vh[:2], u[:, 2:] @ u[:, 2:].mH, vh[2:].mH @ vh[2:]

    a = put(random(*shape, dtype=np.complex128)).requires_grad_()
    assert gradcheck(invariants, a, fast_mode=True)
    assert gradgradcheck(invariants, a, fast_mode=True)


@each_dtype
def test_reflections_make_q(dtype):
    a, b = random(2, 5, 3, dtype=dtype), random(2, 5, 2, dtype=dtype)
    packed, tau = torch.geqrf(put(a))
    q = np.linalg.qr(a, "complete").Q
    assert_close(linalg.householder_product(packed, tau), q[..., :3])
    assert_close(torch.ormqr(packed, tau, put(b), transpose=True), adjoint(q) @ b)
    assert_close(torch.ormqr(packed, tau, put(b).mT, left=False), b.mT @ q)


@each_dtype
@pytest.mark.parametrize("hermitian", [False, True])
def test_ldl_solves_indefinite_systems(dtype, hermitian):
    a, b = random(2, 4, 4, dtype=dtype) * (1 - np.eye(4, dtype=dtype)), random(4, 2, dtype=dtype)
    a = a + (adjoint(a) if hermitian else a.mT)
    packed, pivots = linalg.ldl_factor(put(a), hermitian=hermitian)
    assert (pivots < 0).any()
    assert_close(
        linalg.ldl_solve(packed, pivots, put(b), hermitian=hermitian), np.linalg.solve(a, b)
    )


@pytest.mark.parametrize("function", [linalg.ldl_factor, torch.geqrf])
def test_a_missing_derivative_raises(function):
    with pytest.raises(NotImplementedError, match="derivative"):
        function(put(definite(2)).requires_grad_())[0].sum().backward()


@pytest.mark.parametrize("pivots", [[0, 1], [1, 3], [1, -2], [-1, -2]])
@pytest.mark.parametrize("solve", [linalg.lu_solve, linalg.ldl_solve])
def test_bad_pivots_are_refused(solve, pivots):
    a = put(np.eye(2))
    with pytest.raises(RuntimeError, match="pivots"):
        solve(a, torch.tensor(pivots, dtype=torch.int32, device=DEVICE), a)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: linalg.inv(a[0]), "at least 2 dimensions"),
        (lambda a: linalg.inv(a[:2]), "square"),
        (lambda a: linalg.inv(a.long()), "floating point"),
        (lambda a: linalg.inv(a.half()), "Low precision"),
        (lambda a: linalg.solve(a, a.float()), "same dtype"),
        (lambda a: linalg.solve(a, a[:2]), "Incompatible shapes"),
        (lambda a: linalg.solve(a.expand(2, 3, 3), a.expand(4, 3, 3)), "broadcast"),
        (lambda a: linalg.svd(a * np.nan), "non-finite"),
        (lambda a: linalg.eig(a * np.inf), "infs or NaNs"),
        (lambda a: linalg.eigh(a, "X"), "UPLO"),
        (lambda a: linalg.qr(a, "raw"), "mode"),
        (lambda a: torch.cholesky_inverse(a * 0), "singular"),
        (lambda a: linalg.qr(a[:, :2].requires_grad_(), "complete").Q.sum().backward(), "unique"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(put(np.eye(3)))


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_matrices_large_enough_for_blocked_algorithms(dtype):
    a = random(2, 150, 70, dtype=dtype)
    u, s, vh = linalg.svd(put(a), False)
    assert_close(u * s[:, None] @ vh, a)
    assert_close(linalg.svdvals(put(a).mT), s.numpy(force=True))
    assert_close(torch.matmul(*linalg.qr(put(a))), a)
    values, vectors = linalg.eigh(put(adjoint(a) @ a))
    assert_close(vectors * values[:, None] @ vectors.mH, adjoint(a) @ a)


@pytest.mark.parametrize("shape", [(2, 12, 7), (7, 12)])
def test_sketches_recover_a_matrix_of_low_rank(shape):
    a = random(*shape[:-1], 3) @ random(3, shape[-1])
    u, s, v = torch.svd_lowrank(put(a), 4)
    assert s.shape[-1] == 4
    assert_close(u * s[..., None, :] @ v.mH, a)
    u, s, v = torch.pca_lowrank(put(a + 5), 3)
    assert_close(u * s[..., None, :] @ v.mH, a - a.mean(-2, keepdims=True))


@each_dtype
@pytest.mark.parametrize("shape", [(4, 4), (6, 4), (2, 4, 6)])
def test_the_gradient_of_vectors_is_the_same_when_it_is_recorded(dtype, shape):
    """Only the one that is not recorded has kernels for its quotients."""
    matrix = put(random(*shape, dtype=dtype)).requires_grad_()
    left, values, right = linalg.svd(matrix, full_matrices=False)
    loss = ((left * values.sqrt().unsqueeze(-2) @ right).real * put(random(*shape))).sum()
    (recorded,) = grad(loss, matrix, create_graph=True)
    assert_close(grad(loss, matrix)[0], recorded.numpy(force=True))
