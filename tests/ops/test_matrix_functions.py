"""Determinants, pseudo-inverses, exponentials and norms, above all at singular matrices."""

import itertools
import math

import numpy as np
import pytest
import scipy.linalg

import cygrad as torch
from cygrad import linalg
from cygrad._ops.matrix_functions.matrix_functions import _cheapest_splits
from cygrad.autograd import grad, gradcheck, gradgradcheck
from tests.ops.matrices import assert_close, definite, each_dtype, put, random


@each_dtype
@pytest.mark.parametrize("shape", [(4, 4), (9, 3, 3), (2, 0, 0)])
def test_determinants(dtype, shape):
    a = random(*shape, dtype=dtype)
    assert_close(put(a).det(), np.linalg.det(a))
    for found, expected in zip(linalg.slogdet(put(a)), np.linalg.slogdet(a), strict=True):
        assert_close(found, expected)


def test_logarithms_of_extreme_determinants():
    a = put([np.eye(2) * 1e200, np.ones((2, 2)), np.diag([1.0, -1.0])])
    assert_close(a.logdet(), [400 * math.log(10), -np.inf, np.nan])
    assert a.slogdet().sign.tolist() == [1, 0, -1]


def leibniz(a):
    total = 0
    for order in itertools.permutations(range(a.shape[-1])):
        sign = (-1) ** sum(i > j for i, j in itertools.combinations(order, 2))
        total = total + sign * math.prod(a[..., row, column] for row, column in enumerate(order))
    return total


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_three_derivatives_of_det_at_every_rank(dtype):
    factors = random(2, 3, 3, dtype=dtype).round()
    a = put([factors[0, :, :rank] @ factors[1, :rank] for rank in range(4)]).requires_grad_()
    found, expected = linalg.det(a), leibniz(a)
    for order in range(3):
        weights = put(random(order + 1, *found.shape, dtype=dtype)[0])
        found, expected = (grad(y, a, weights, create_graph=True)[0] for y in (found, expected))
        assert_close(found, expected.numpy(force=True))


def test_gradient_of_a_determinant_that_underflows():
    a = put(np.diag([1e-200, 1e-200])).requires_grad_()
    assert_close(grad(a.det(), a)[0] * 1e200, np.eye(2))


@each_dtype
def test_rank_and_pseudo_inverse(dtype):
    a = random(2, 5, 2, dtype=dtype) @ random(2, 4, dtype=dtype)
    assert linalg.matrix_rank(put(a)).tolist() == [2, 2]
    assert_close(linalg.pinv(put(a)), np.linalg.pinv(a, 1e-5))
    a = put(np.diag([4, -2, 1]).astype(dtype))
    assert linalg.matrix_rank(a, atol=1.5, hermitian=True) == 2
    assert linalg.matrix_rank(a.expand(2, 3, 3), rtol=put([0.1, 0.6])).tolist() == [3, 1]
    assert_close(linalg.pinv(a, 0.3, True), np.diag([0.25, -0.5, 0]).astype(dtype))


@pytest.mark.parametrize(
    "solve", [lambda a, b: a.pinverse(1e-9) @ b, lambda *s: linalg.lstsq(*s, driver="gelsy")[0]]
)
def test_derivatives_at_constant_rank(solve):
    inputs = [put(random(*shape)).requires_grad_() for shape in ((4, 2), (2, 3), (4, 1))]
    assert gradcheck(lambda u, v, b: solve(u @ v, b), inputs, fast_mode=True)
    assert gradgradcheck(lambda u, v, b: solve(u @ v, b), inputs, fast_mode=True)


@each_dtype
@pytest.mark.parametrize("shape", [(5, 3), (3, 5)])
def test_least_squares(dtype, shape):
    a, b = random(*shape, dtype=dtype), random(shape[0], 2, dtype=dtype)
    solution, residuals, rank, values = np.linalg.lstsq(a, b)
    for driver in (None, "gels", "gelsy", "gelsd"):
        found = linalg.lstsq(put(a), put(b), driver=driver)
        assert_close(found.solution, solution)
    assert_close(found.residuals, residuals)
    assert_close(found.singular_values, values)
    assert found.rank == rank


def test_an_ill_conditioned_fit_leaves_a_small_residual():
    a = np.vander(np.linspace(0, 1, 40), 16)
    b = a.sum(1)
    solution = linalg.lstsq(put(a), put(b), driver="gelsy").solution
    assert np.abs(a @ solution.numpy(force=True) - b).max() < 1e-12


@each_dtype
def test_exponential_scales_each_matrix_by_itself(dtype):
    a = random(3, 3, dtype=dtype)
    batch = [a * scale for scale in (0, 1e-3, 0.5, 3, 10)] + [-definite(3, dtype=dtype), a * np.nan]
    found = put(batch).matrix_exp()
    for result, matrix in zip(found[:-1], batch, strict=False):
        assert_close(result, scipy.linalg.expm(matrix.astype(np.result_type(dtype, 1.0))))
    assert found[-1].isnan().all()


def test_gradient_of_the_exponential_is_accurate_at_any_scale():
    a, weights = random(3, 3), random(1, 3, 3)[0]
    expected = scipy.linalg.expm_frechet(a.T, weights)[1]
    leaf = put(a).requires_grad_()
    for scale in (1e-100, 1e100):
        assert_close(grad(leaf.matrix_exp(), leaf, put(weights * scale))[0] / scale, expected)


@pytest.mark.parametrize("n", [-3, 0, 1, 6])
def test_matrix_power(n):
    assert_close(put(random(2, 3, 3)).matrix_power(n), np.linalg.matrix_power(random(2, 3, 3), n))


def test_chains_take_the_cheapest_order():
    assert _cheapest_splits([100, 1, 100, 1])[0, 3] == 1
    assert _cheapest_splits([1, 100, 1, 100])[0, 3] == 2
    chain = [random(2), random(2, 5), random(5, 3), random(3)]
    assert_close(linalg.multi_dot([put(each) for each in chain]), np.linalg.multi_dot(chain))


@pytest.mark.parametrize("order", [None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf])
def test_norms_and_condition_numbers(order):
    a = random(3, 2, 4, dtype=np.complex128)
    assert_close(linalg.norm(put(a), order, (2, 0), True), np.linalg.norm(a, order, (2, 0), True))
    assert_close(
        linalg.norm(put(a[0]), order, keepdim=True), np.linalg.norm(a[0], order, None, True)
    )
    assert_close(linalg.cond(put(random(2, 3, 3)), order), np.linalg.cond(random(2, 3, 3), order))
    if order != -2:
        assert linalg.cond(put(np.diag([1.0, 0])), order) == np.inf


def test_products_of_vectors():
    a, b = random(2, 3, dtype=np.complex128), random(1, 3, dtype=np.complex128)
    assert_close(linalg.vecdot(put(a), put(b)), np.vecdot(a, b))
    assert_close(linalg.cross(put(a), put(b)), np.cross(a, b))
    assert_close(linalg.vander(put(b[0]), N=4), np.vander(b[0], 4, True))
    assert_close(torch.vander(put(b[0])), np.vander(b[0]))


def test_tensors_as_matrices():
    a, b = random(2, 3, 6), random(2, 3)
    assert_close(linalg.tensorinv(put(a)), np.linalg.tensorinv(a))
    assert_close(linalg.tensorsolve(put(a), put(b)), np.linalg.tensorsolve(a, b))


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("shape", [(3, 3), (4, 3), (3, 4)])
def test_derivatives_of_a_pseudo_inverse_that_cuts_values_off(dtype, shape):
    left, _, right = np.linalg.svd(random(*shape, dtype=dtype), full_matrices=False)
    matrix = put(left * [3, 2, 0.5] @ right).requires_grad_()
    assert gradcheck(lambda a: linalg.pinv(a, atol=1), [matrix], fast_mode=True)
    assert gradgradcheck(lambda a: linalg.pinv(a, atol=1), [matrix], fast_mode=True)


@pytest.mark.parametrize("values", [[2, 1, 1e-13], [1, 1e-7, 1e-12], [1, 1e-14, 0], [3, 2, 1]])
def test_the_hessian_of_det_is_accurate_near_singular_matrices(values):
    left, _, right = np.linalg.svd(random(3, 3))
    matrix, hessian = put(left * values @ right), torch.autograd.functional.hessian
    expected = hessian(lambda a: linalg.cross(a[0], a[1]) @ a[2], matrix)
    assert_close(hessian(linalg.det, matrix), expected.numpy(force=True))


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_gradient_of_det_in_a_batch_of_every_range(dtype):
    scales = np.array([1, 1e15, 1e-15, 1])
    unit = random(4, 3, 3, dtype=dtype)
    unit[3, 0] = 0
    matrices = put((unit * scales[:, None, None]).astype(dtype)).requires_grad_()
    (found,) = grad(linalg.det(matrices), matrices, put(np.ones(4, dtype)))
    cofactors = np.cross(np.roll(unit, -1, 1), np.roll(unit, -2, 1)).conj()
    assert_close(found * put((scales[:, None, None] ** -2).astype(dtype)), cofactors)
