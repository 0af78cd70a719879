"""float16 in long sums, before a scale or a bias, and beside an eps that it cannot hold."""

import numpy as np
import pytest

import cygrad
from cygrad import float16
from cygrad.nn import functional as F
from tests.table.precision import DEVICE, close, follows_float64, noise, put

COUNT = 6000


def zeros(count):
    return cygrad.zeros(count, dtype=cygrad.int64, device=DEVICE)


def stretched(x):
    return x.expand(COUNT)


ADDERS = {
    "scatter_add": lambda x, at, ones: x.scatter_add_(0, at, ones),
    "scatter": lambda x, at, ones: x.scatter_(0, at, 1.0, reduce="add"),
    "scatter_reduce": lambda x, at, ones: x.scatter_reduce_(0, at, ones, "sum"),
    "index_add": lambda x, at, ones: x.index_add_(0, at, ones),
    "alpha": lambda x, at, ones: x.index_add_(0, at, ones * 2**-24, alpha=2**24),
    "large_alpha": lambda x, at, ones: x.index_add_(0, at, ones * 2**14, alpha=2**-14),
    "index_put": lambda x, at, ones: x.index_put_((at,), ones[0], accumulate=True),
    "put": lambda x, at, ones: x.put_(at, ones, accumulate=True),
}


@pytest.mark.parametrize("name", ADDERS)
@pytest.mark.parametrize(("length", "step"), [(4, 1), (8, -2), (400_000, 1), (400_000, -100_000)])
def test_sums_at_repeated_indices_pass_2048(name, length, step):
    whole = put(np.full(length, 8), float16)
    at = put(np.arange(COUNT) % 3 % 2 * 2)
    ADDERS[name](whole[::step], at, put(np.ones(COUNT), float16))
    expected = np.full(length, 8)
    expected[::step][[0, 2]] += 4000, 2000
    close(whole, expected, 0)


@pytest.mark.parametrize("rows", [3, 50_000])
def test_slices_are_added_in_their_places(rows):
    whole, at = put(noise(2, rows, 3), float16), put([2, 0, 2, 2])
    source = put(noise(2, 4, 3, seed=1), float16)
    expected = whole.double().index_add(1, at, source.double()).half()
    close(whole.index_add_(1, at, source), expected, 0)


def test_a_batch_of_sums_passes_2048():
    ones = put(np.ones((2, COUNT)), float16)
    for alpha in (1, 2):
        add = lambda x: x.new_zeros(1).index_add(0, zeros(COUNT), x, alpha=alpha)  # noqa: B023, E731
        close(cygrad.vmap(add)(ones), [[COUNT * alpha]] * 2, 0)


LONG = {
    "index": lambda x: x[zeros(COUNT)],
    "gather": lambda x: x.gather(0, zeros(COUNT)),
    "take": lambda x: x.take(zeros(COUNT)),
    "index_select": lambda x: x.index_select(0, zeros(COUNT)),
    "embedding": lambda x: F.embedding(zeros(COUNT), x[None]),
    "embedding_bag": lambda x: F.embedding_bag(zeros(COUNT)[:, None], x[None]),
    "repeat": lambda x: x.repeat(COUNT),
    "repeat_interleave": lambda x: x.repeat_interleave(put([COUNT])),
    "as_strided": lambda x: x.as_strided((COUNT,), (0,)),
    "cummax": lambda x: cygrad.cat([x, x.new_zeros(COUNT)]).cummax(0)[0],
    "cumsum": lambda x: cygrad.cat([x, x.new_zeros(COUNT)]).cumsum(0),
    "replicate": lambda x: F.pad(x[None], (0, COUNT), "replicate"),
    "nearest": lambda x: F.interpolate(x[None, None], COUNT),
    "linear": lambda x: F.interpolate(x[None, None], COUNT, mode="linear"),
    "max_pool": lambda x: F.max_pool1d(F.pad(x[None], (2200, 2200)), 2200, 1),
    "unfold": lambda x: F.pad(x, (2200, 2200)).unfold(0, 2200, 1),
    "columns": lambda x: F.unfold(F.pad(x.view(1, 1, 1), (46,) * 4), 47),
    "grid_sample": lambda x: F.grid_sample(x.view(1, 1, 1, 1), x.new_zeros(1, 1, COUNT, 2)),
    "index_fill": lambda x: x.new_zeros(COUNT).index_fill(0, put(np.arange(COUNT)), x[0]),
    "index_reduce": lambda x: x.index_reduce(0, zeros(COUNT), stretched(x), "mean"),
    "conv": lambda x: F.conv1d(stretched(x)[None], x.view(1, 1, 1), x),
}


@pytest.mark.parametrize("name", LONG)
def test_gradients_of_many_reads_of_one_element(name):
    follows_float64(LONG[name], [[0.75]], float16, 2e-3)


def test_fold_and_bincount_pass_2048():
    close(F.fold(put(np.ones((48 * 48, 48 * 48)), float16), 95, 48).max(), 48 * 48, 0)
    close(zeros(COUNT).bincount(put(np.ones(COUNT), float16)), [COUNT], 0)


# Each product is 102400 before it is scaled or the bias is added.
PRODUCTS = {
    "addmm": lambda a, b, c: cygrad.addmm(c, a, b.T, beta=0.25, alpha=0.125),
    "baddbmm": lambda a, b, c: cygrad.baddbmm(c, a[None], b.T[None]),
    "addbmm": lambda a, b, c: cygrad.addbmm(c, a[None], b.T[None]),
    "addmv": lambda a, b, c: cygrad.addmv(c, a, b[0]),
    "addr": lambda a, b, c: cygrad.addr(c, a[:, 0] * 64, b[:, 0]),
    "linear": lambda a, b, c: F.linear(a, b, c),
    "linear_of_vector": lambda a, b, c: F.linear(a, b[0], c[0]),
    "mapped_linear": lambda a, b, c: cygrad.vmap(F.linear, (0, None, None))(a, b, c),
    "mapped_addmm": lambda a, b, c: cygrad.vmap(lambda a: c.addmm(a, b.T))(a[None]),
    "bilinear": lambda a, b, c: F.bilinear(a.new_ones(2, 1), a, b[:, None], c),
    "conv": lambda a, b, c: F.conv1d(a[:, None], b[:, None], c),
    "conv_transpose": lambda a, b, c: F.conv_transpose1d(a[..., None], b.T[..., None], c),
    "einsum": lambda a, b, c: cygrad.einsum("ij,kj,k->i", a, b, c / 2**22),
    "multi_dot": lambda a, b, c: cygrad.linalg.multi_dot([a, b.T, c.diag() / 2**22]),
}


@pytest.mark.parametrize("name", PRODUCTS)
@pytest.mark.parametrize("depth", [64, 256])
def test_products_are_rounded_after_their_scale_and_bias(name, depth):
    rows = np.full((2, depth), 320 / depth**0.5)
    inputs = [put(each, float16) for each in (rows, rows, [-60000, -50000])]
    found = PRODUCTS[name](*inputs)
    assert found.dtype is float16
    close(found, PRODUCTS[name](*[each.double() for each in inputs]), 1e-3)


def test_gradients_of_a_product_are_scaled_before_they_are_rounded():
    def scores(a, b, c):
        return cygrad.baddbmm(c, a, b, beta=0.5, alpha=2**-10)

    inputs = [np.full((1, 70, 2), 1000), np.full((1, 2, 70), 1000), noise(70)]
    follows_float64(scores, inputs, float16, 1e-3)


def test_a_zero_beta_ignores_nan_and_shapes_are_checked():
    ones, nan = put(np.ones((2, 2)), float16), put([np.nan], float16)
    close(cygrad.addmm(nan, ones, ones, beta=0), np.full((2, 2), 2), 0)
    with pytest.raises(RuntimeError):
        cygrad.addmm(ones[None].expand(3, 2, 2), ones, ones)
    with pytest.raises(RuntimeError, match="dtype"):
        cygrad.addmv(nan.float(), ones, ones[0])


def test_attention_weights_survive_scores_beyond_the_range():
    layer = cygrad.nn.MultiheadAttention(4, 1, bias=False).to(DEVICE)
    with cygrad.no_grad():
        layer.in_proj_weight.copy_(cygrad.eye(4).repeat(3, 1))
    x = put([[300] * 4, [-300] * 4], float16)
    close(layer.half()(x, x, x)[1], np.eye(2), 0)


WITH_EPS = {
    "normalize": F.normalize,
    "cosine_similarity": lambda x: F.cosine_similarity(x, x + 1),
    "cosine_embedding": lambda x: F.cosine_embedding_loss(x, x + 1, x.new_ones(2)),
    "poisson": lambda x: F.poisson_nll_loss(x, x + 1, log_input=False),
    "gaussian": lambda x: F.gaussian_nll_loss(x, x, x, eps=1e-9),
    "logit": lambda x: (x / 4).logit(1e-4),
    "layer_norm": lambda x: F.layer_norm(x, (2,), eps=1e-12),
    "rms_norm": lambda x: F.rms_norm(x, (2,), eps=1e-12),
    "batch_norm": lambda x: F.batch_norm(x, x[1], x[0], eps=1e-8),
    "pairwise_distance": lambda x: F.pairwise_distance(x, x, 0.25, 1e-8),
}


@pytest.mark.parametrize("name", WITH_EPS)
def test_eps_does_not_become_zero(name):
    x = put([[0, 0], [3, 4]], float16)
    close(WITH_EPS[name](x), WITH_EPS[name](x.double()), 0.2 if "pairwise" in name else 1e-3)


@pytest.mark.parametrize("order", [2, 3, 0.5])
def test_gradient_of_a_tiny_norm(order):
    x = put([3 * 2.0**-22, -2 * 2.0**-22], float16).requires_grad_()
    exact = x.detach().double().requires_grad_()
    (x.norm(order) + exact.norm(order)).backward()
    close(x.grad, exact.grad, 1e-3)


def test_gradient_of_a_norm_beyond_the_range():
    x = put([45000, 60000], float16).requires_grad_()
    x.norm().backward()
    close(x.grad, [0.6, 0.8], 1e-3)


@pytest.mark.parametrize("loss", [F.mse_loss, F.huber_loss, F.l1_loss])
def test_mean_loss_of_many_terms(loss):
    target = np.zeros(100_000)
    target[0] = 1000
    weighted = lambda x: loss(x, put(target, x.dtype), weight=x.new_ones(100_000)) * 64  # noqa: E731
    follows_float64(weighted, [noise(100_000)], float16, 2e-3)


def test_log_softmax_over_many_classes():
    follows_float64(lambda x: x.log_softmax(0), [noise(20_000) / 4], float16, 1e-3)


def test_a_recorded_pointwise_gradient_is_rounded_once():
    follows_float64(lambda x, y: x / y / 128, [[1e-2], [2e-4]], float16, 2e-3)
