"""Results that fit are right, though squares would overflow or a large result hides its terms."""

import numpy as np
import pytest
import scipy.spatial

import cygrad
from cygrad import float16, float32, float64
from cygrad.func import grad, hessian, jvp
from cygrad.nn import functional as F
from tests.table.precision import close, follows_float64, noise, put, value_and_gradients

LOG_SUMS = {
    "logsumexp": lambda x: x.logsumexp(0),
    "logcumsumexp": lambda x: x.logcumsumexp(0).flip(0).cumsum(0)[-2] / 4,
    "logaddexp": lambda x: cygrad.logaddexp(x[0], x[1]),
    "logaddexp2": lambda x: cygrad.logaddexp2(x[0], x[1]),
    "log_softmax": lambda x: x.log_softmax(0)[1],
    "cross_entropy": lambda x: F.cross_entropy(x, put(1)),
}


@pytest.mark.parametrize("name", LOG_SUMS)
@pytest.mark.parametrize(
    ("dtype", "shift", "step"),
    [(float16, 1500, 1), (float32, -1e9, 0), (float32, 4e6, 0.5), (float64, -1e300, 0)],
)
def test_derivatives_of_log_sums_do_not_depend_on_a_shift(name, dtype, shift, step):
    function, offsets = LOG_SUMS[name], np.array([0, 1, -1, 2]) * step
    far, near = put(offsets + shift, dtype), put(offsets, float64)
    direction = put([1, -2, 3, 0.5])

    def tangent(function):
        return lambda x: jvp(function, (x,), (direction.to(x.dtype),))[1]

    def backward(function):
        return lambda x: value_and_gradients(function, [x])[1]

    for derivative in (backward, grad, tangent, hessian, lambda f: grad(tangent(tangent(f)))):
        found, expected = derivative(function)(far), derivative(function)(near)
        assert (found - expected).abs().max() < (4e-3 if dtype is float16 else 1e-5)


@pytest.mark.parametrize("function", [cygrad.logsumexp, cygrad.logcumsumexp])
def test_infinite_terms_beside_large_ones(function):
    x = put([[-np.inf, -1e9, -1e9], [-np.inf] * 3], float32).requires_grad_()
    result = function(x, 1)
    (result[:, -1] if result.ndim == 2 else result).sum().backward()
    close(x.grad, [[0, 0.5, 0.5], [0, 0, 0]], 1e-6)


# Each with the power of the input's scale that its result has.
HOMOGENEOUS = {
    "norm": (lambda x: x.norm(), 1),
    "norms": (lambda x: x.norm(dim=1), 1),
    "norm_3": (lambda x: x.norm(3, 0), 1),
    "norm_80": (lambda x: x.norm(80, 0), 1),
    "norm_-2": (lambda x: x.norm(-2, 1), 1),
    "complex_norm": (lambda x: cygrad.complex(x[0], x[1]).norm(), 1),
    "mapped_norm": (cygrad.vmap(cygrad.norm), 1),
    "matrix_norm": (cygrad.linalg.matrix_norm, 1),
    "dist": (lambda x: x[0].dist(x[1]), 1),
    "cdist": (lambda x: cygrad.cdist(x[:1], x[1:]), 1),
    "cdist_by_product": (lambda x: cygrad.cdist(x[:1], x[1:], 2, "use_mm_for_euclid_dist"), 1),
    "pdist": (cygrad.pdist, 1),
    "pairwise_distance": (lambda x: F.pairwise_distance(x[0], x[1], eps=0), 1),
    "hypot": (lambda x: cygrad.hypot(x[0], x[1]), 1),
    "atan2": (lambda x: cygrad.atan2(x[0], x[1]), 0),
    "std": (lambda x: x.std(), 1),
    "complex_std": (lambda x: cygrad.complex(x[0], x[1]).std(), 1),
    "std_mean": (lambda x: cygrad.stack(cygrad.std_mean(x, 1)), 1),
    "corrcoef": (cygrad.corrcoef, 0),
    "normalize": (lambda x: F.normalize(x, eps=0), 0),
    "cosine_similarity": (lambda x: F.cosine_similarity(x[0], x[1], 0, 0), 0),
    "lp_pool": (lambda x: F.lp_pool1d(x, 2, 2), 1),
    "layer_norm": (lambda x: F.layer_norm(x, (4,), eps=0), 0),
    "rms_norm": (lambda x: F.rms_norm(x, (4,), eps=0), 0),
    "group_norm": (lambda x: F.group_norm(x, 1, eps=0), 0),
    "instance_norm": (lambda x: F.instance_norm(x[None], eps=0), 0),
}


@pytest.mark.parametrize("name", HOMOGENEOUS)
@pytest.mark.parametrize(
    ("dtype", "exponent"), [(float32, 100), (float32, -100), (float64, 900), (float64, -900)]
)
def test_scaling_the_input_scales_the_result(name, dtype, exponent):
    function, degree = HOMOGENEOUS[name]
    scale, x = 2.0**exponent, put(noise(3, 4), dtype)
    value, gradient = value_and_gradients(function, [x.double()])
    for create_graph in (False, True):
        found = value_and_gradients(function, [x * scale], create_graph)
        assert found[0].dtype is dtype
        close(found[0], value * scale**degree, 2e-5)
        close(found[1], gradient * scale ** (degree - 1), 2e-5)


LARGE = {
    "batch_norm": lambda x: F.batch_norm(x, None, None, training=True),
    "layer_norm": lambda x: F.layer_norm(x, (4,), x.new_full((4,), 2), x.new_ones(4)),
    "local_response_norm": lambda x: F.local_response_norm(x[None], 2, beta=0.5),
    "cosine_embedding": lambda x: F.cosine_embedding_loss(x[:1], x[1:2], x.new_ones(1)),
    "renorm": lambda x: x.renorm(2, 0, 1e25),
    "asinh": cygrad.asinh,
    "acosh": lambda x: x.abs().acosh(),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_values_beside_an_eps_or_a_constant(name):
    follows_float64(LARGE[name], [noise(3, 4) * 1e25], float32, 2e-5)


def test_rows_of_different_sizes_do_not_disturb_each_other():
    sizes = np.array([[1e30], [1], [1e-30], [0]])
    x = put(noise(4, 5) * sizes, float32)
    for function in (lambda x: x.norm(dim=1), lambda x: x.std(1), lambda x: x.norm(3, 1)):
        expected = function(x.double()).numpy(force=True)
        np.testing.assert_allclose(function(x).numpy(force=True), expected, 1e-6)
    close(F.layer_norm(x, (5,)), F.layer_norm(x.double(), (5,)), 1e-6)


@pytest.mark.parametrize("size", [3e38, 1e-44])
def test_directions_at_the_ends_of_the_range(size):
    x = put([size, -size, size, size], float32)
    close(F.normalize(x, dim=0, eps=0), [0.5, -0.5, 0.5, 0.5], 1e-6)
    close(value_and_gradients(cygrad.norm, [x])[1], [0.5, -0.5, 0.5, 0.5], 1e-6)
    close(value_and_gradients(cygrad.std, [x])[1], [1 / 6, -0.5, 1 / 6, 1 / 6], 1e-6)


@pytest.mark.parametrize("function", [cygrad.var, cygrad.std])
def test_equal_values_whose_sum_overflows_have_no_spread(function):
    value, gradient = value_and_gradients(function, [put(np.full(64, 2.0**127), float32)])
    assert value.item() == 0 and not gradient.any()


@pytest.mark.parametrize("function", [cygrad.var, cygrad.cov])
def test_variance_whose_sum_of_squares_overflows(function):
    follows_float64(function, [noise(1000) * 1e19], float32, 1e-5)


@pytest.mark.parametrize("function", [cygrad.var, cygrad.std])
def test_tiny_spread_about_a_large_mean(function):
    follows_float64(function, [[1e6, 1e6 + 0.0625, 1e6 + 0.0625]], float32, 1e-5)


def test_infinities_and_nan_stay():
    x = put([[np.inf, 1e30], [np.nan, 1e30]], float32)
    for order in (2, 3):
        np.testing.assert_array_equal(x.norm(order, 1).cpu(), [np.inf, np.nan])
    assert x.std(1).isnan().all()


@pytest.mark.parametrize("mapped", [False, True])
def test_distances_between_close_rows_among_many(mapped):
    rows = (noise(2, 30, 8) * 100).astype(np.float32)
    moved = rows[0] + np.float32(1e-3)
    cdist = cygrad.vmap(cygrad.cdist, (0, None)) if mapped else cygrad.cdist
    expected = [scipy.spatial.distance.cdist(each, moved) for each in rows]
    np.testing.assert_allclose(cdist(put(rows), put(moved)).cpu(), expected, 1e-3)
