"""Derivatives of factorisations at repeated and zero values: right, or else not finite."""

import numpy as np
import pytest

import cygrad as torch
from cygrad import linalg
from cygrad.func import grad, jacfwd, jacrev, jvp, vmap
from tests.ops.matrices import adjoint, put, random

each_kind = pytest.mark.parametrize("dtype", [np.float64, np.complex128])
each_basis = pytest.mark.parametrize("turned", [False, True], ids=["exact", "rounded"])
each_shape = pytest.mark.parametrize("shape", [(4, 4), (6, 4), (4, 6)], ids=str)


def matrix(values, shape=None, turned=False, dtype=np.float64):
    """With these singular values. It is Hermitian unless a shape is given."""
    rows, columns = shape or (len(values),) * 2
    made = np.zeros((rows, columns), dtype)
    np.fill_diagonal(made, values)
    if not turned:
        return made
    left = np.linalg.qr(random(rows, rows, dtype=dtype)).Q
    right = np.linalg.qr(random(2, columns, columns, dtype=dtype)[0]).Q if shape else left
    return left @ made @ adjoint(right)


def weighed(function):
    def loss(a):
        found = function(a)
        return (found * put(random(3, *found.shape, dtype=complex)[0])).real.sum()

    return loss


def slope(function, a, direction, step=1e-5):
    ahead, behind = (function(put(a + side * step * direction)) for side in (1, -1))
    return ((ahead - behind) / (2 * step)).numpy(force=True)


def check(function, a, tangent=True, second=False):
    loss = weighed(function)
    gradient = grad(loss)(put(a)).numpy(force=True)
    for direction in random(3, *a.shape, dtype=a.dtype):
        expected = pytest.approx(slope(loss, a, direction), rel=1e-6, abs=1e-7)
        assert np.vdot(gradient, direction).real == expected
        if tangent:
            assert jvp(loss, (put(a),), (put(direction),))[1].item() == expected
    if second:
        found = grad(lambda x: (grad(loss)(x) * put(direction).conj()).real.sum())(put(a))
        expected = slope(grad(loss), a, direction, 1e-4)
        np.testing.assert_allclose(found.numpy(force=True), expected, 1e-4, 1e-4)


def eigh(a):
    return linalg.eigh((a + a.mH) / 2)


def projector(vectors):
    return vectors @ vectors.mH


def leading_part(a, full=False, rank=1):
    u, s, vh = linalg.svd(a, full)
    return u[:, :rank] * s[:rank] @ vh[:rank]


def of_matrix(function):
    def applied(a):
        values, vectors = eigh(a)
        return vectors * function(values) @ vectors.mH

    return applied


@each_kind
@each_basis
@each_shape
@pytest.mark.parametrize("values", [(3, 0, 0, 0), (3, 1, 1, 1), (3, 1, 1, 0)], ids=str)
@pytest.mark.parametrize("full", [False, True])
def test_the_leading_singular_vectors(dtype, turned, shape, values, full):
    check(lambda a: leading_part(a, full), matrix(values, shape, turned, dtype))


@each_kind
@each_basis
@pytest.mark.parametrize("values", [(0, 0, 0, 3), (1, 1, 1, 3), (-1, -1, 2, 3)], ids=str)
def test_the_leading_eigenvector(dtype, turned, values):
    def part(a):
        values, vectors = eigh(a)
        return values[-1] * projector(vectors[:, -1:])

    check(part, matrix(values, None, turned, dtype), second=True)


@each_kind
@each_basis
def test_the_leading_eigenvector_of_a_general_matrix(dtype, turned):
    def part(a):
        values, vectors = linalg.eig(a)
        top = values.real.argmax()
        return values[top] * projector(vectors[:, top, None])

    basis = random(3, 3, dtype=dtype) if turned else np.eye(3, dtype=dtype)
    check(part, basis @ np.diag([1.0, 3, 1]) @ np.linalg.inv(basis))


@each_kind
@each_basis
def test_functions_of_a_repeated_eigenspace(dtype, turned):
    a = matrix((2, 2, 2, 5), None, turned, dtype)
    check(lambda a: projector(eigh(a).eigenvectors[:, :3]), a, False, True)
    check(of_matrix(torch.sqrt), a, False)
    check(of_matrix(torch.exp), matrix((0, 0, 0), None, turned, dtype), False)
    check(lambda a: eigh(a).eigenvalues.log().sum(), a, True, True)


@each_kind
@each_basis
@each_shape
def test_functions_of_repeated_singular_vectors(dtype, turned, shape):
    def polar(a):
        u, _, vh = linalg.svd(a, False)
        return u @ vh

    check(polar, matrix((2, 2, 2, 1), shape, turned, dtype), False)
    a = matrix((3, 3, 0, 0), shape, turned, dtype)
    check(lambda a: leading_part(a, rank=2), a, False)
    check(lambda a: projector(linalg.svd(a).U[:, 2:]), a, False)
    check(lambda a: projector(linalg.svd(a).Vh[2:].mH), a, False)


@each_kind
@each_basis
def test_the_null_vector_of_a_tall_matrix(dtype, turned):
    a = matrix((3, 3, 1, 0), (6, 4), turned, dtype)
    check(lambda a: projector(linalg.svd(a, False).Vh[-1:].mH), a)


@each_basis
def test_ties_in_single_precision(turned):
    a = matrix((2, 2, 2, 5), None, turned)
    for loss in map(weighed, (of_matrix(torch.sqrt), leading_part)):
        found, expected = (grad(loss)(x).numpy(force=True) for x in (put(a).float(), put(a)))
        np.testing.assert_allclose(found, expected, 0, 1e-4)


@pytest.mark.parametrize(
    ("loss", "values"),
    [
        (weighed(lambda a: projector(eigh(a).eigenvectors[:, :1])), (1, 1, 3)),
        (lambda a: eigh(a).eigenvectors.sum(), (1, 1, 3)),
        (lambda a: eigh(a).eigenvectors.abs().sum(), (1, 1, 1)),
        (lambda a: eigh(a).eigenvectors.exp().sum(), (1, 1, 1)),
        (lambda a: linalg.svd(a).U.sum(), (3, 0, 0)),
        (weighed(leading_part), (2, 2, 1)),
        (weighed(lambda a: linalg.svd(torch.cat([a, a * 0]), False).U[:, 2]), (3, 2, 0)),
        (weighed(lambda a: projector(linalg.eig(a).eigenvectors[:, :1])), (1, 1, 3)),
        (weighed(lambda a: linalg.qr(a).Q[:, 1]), (3, 0, 1)),
        # These have a derivative, but the gradients of the factors no longer hold it.
        (lambda a: leading_part(a, rank=3).sum(), (3, 0, 0)),
        (lambda a: of_matrix(torch.log)(a).sum(), (1, 1, 3)),
        (lambda a: of_matrix(torch.sqrt)(a).sum(), (1, 1, 1)),
        (lambda a: torch.matmul(*linalg.qr(a)).sum(), (3, 0, 0)),
    ],
)
def test_no_number_is_made_up_for_vectors_that_are_used(loss, values):
    a = put(matrix(values))
    assert not grad(loss)(a).isfinite().all()
    assert not jvp(loss, (a,), (put(random(*a.shape)),))[1].isfinite()


def test_no_number_is_made_up_beside_a_jordan_block():
    def loss(a):
        return (linalg.eig(a).eigenvectors[:, 2].abs() ** 2 * put([1.0, 2, 4])).sum()

    assert not grad(loss)(put([[1.0, 1, 1], [0, 1, 2], [0, 0, 3]])).isfinite().all()


def test_ties_under_vmap():
    batch = put(np.stack([matrix((3, 0, 0)), random(3, 3), matrix((3, 1, 1), None, True)]))
    loss = weighed(leading_part)
    expected = torch.stack([grad(loss)(each) for each in batch])
    torch.testing.assert_close(vmap(grad(loss))(batch), expected)
    torch.testing.assert_close(jacrev(leading_part)(batch[0]), jacfwd(leading_part)(batch[0]))


@each_basis
@each_shape
def test_what_is_made_from_singular_values(turned, shape):
    check(lambda a: linalg.matrix_norm(a, 2), matrix((3, 0, 0, 0), shape, turned))
    check(linalg.cond, matrix((3, 2, 2, 1), shape, turned))
    a = matrix((2, 2, 2, 2), shape, turned)
    check(lambda a: linalg.matrix_norm(a, "nuc"), a, second=True)
    check(linalg.pinv, a, second=True)
    check(lambda a: linalg.lstsq(a, put(random(shape[0], 2))).solution, a, second=True)


@each_kind
@each_basis
@each_shape
def test_a_tolerance_that_cuts_off_values_which_are_not_zero(dtype, turned, shape):
    rhs = put(random(shape[0], 2, dtype=dtype))
    for values, second in (((3, 2, 0.5, 0.2), True), ((3, 3, 0.5, 0.5), False)):
        a = matrix(values, shape, turned, dtype)
        check(lambda a: linalg.pinv(a, rtol=0.3), a, second=second)
        check(lambda a: linalg.lstsq(a, rhs, 0.3).solution, a, second=second)
    a = matrix((-3, 0.2, 0.5, 2), None, turned, dtype)
    check(lambda a: linalg.pinv((a + a.mH) / 2, atol=1.0, hermitian=True), a)


@each_kind
@each_basis
@each_shape
def test_the_independent_columns_of_qr(dtype, turned, shape):
    def leading(a):
        q, r = linalg.qr(a)
        return torch.cat([q[:, :2].flatten(), r[:2].flatten()])

    a = random(*shape, dtype=dtype)
    a[:, 2:] = a[:, :2] @ random(2, shape[1] - 2) * turned
    check(leading, a)


def test_qr_of_a_square_matrix_whose_last_column_is_zero():
    check(lambda a: torch.cat(list(linalg.qr(a))), random(3, 3) * [1, 1, 0])


@each_basis
@pytest.mark.parametrize("shape", [(9, 7), (7, 9), (9, 4)], ids=str)
@pytest.mark.parametrize("sketch", [torch.svd_lowrank, torch.pca_lowrank])
def test_a_sketch_that_is_wider_than_the_rank(turned, shape, sketch):
    def leading(a):
        torch.manual_seed(0)
        u, s, v = sketch(a, 4)
        return u[:, :2] * s[:2] @ v[:, :2].mH

    check(leading, matrix((3, 2, 0, 0, 0, 0, 0), shape, turned))
