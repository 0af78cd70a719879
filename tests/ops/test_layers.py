"""Values of the layers and losses, from NumPy, SciPy or first principles."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, signal, special

import cygrad
import cygrad.nn.functional as F
from cygrad._ops.attention import attention
from tests.autograd.helpers import leaf

INF = math.inf


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def array(tensor):
    return tensor.detach().numpy()


def gradient(output, input):
    return array(cygrad.autograd.grad(output.sum(), input)[0])


def test_linear_reads_strided_operands():
    x, w, b = normal(4, 3, 2), normal(4, 5), normal(5)
    assert_allclose(array(F.linear(leaf(x).permute(2, 1, 0), leaf(w).T, leaf(b))), x.T @ w + b)


def test_convolution_is_a_correlation():
    x, w = normal(2, 7, 6), normal(3, 2, 3, 2)
    padded = np.pad(x, ((0, 0), (1, 1), (1, 1)))
    expected = np.concatenate([signal.correlate(padded, each, "valid") for each in w])
    assert_allclose(array(F.conv2d(leaf(x), leaf(w), None, (2, 1), 1)), expected[:, ::2])


def test_transposed_convolution_is_the_adjoint():
    x, w, y = leaf(normal(1, 4, 8)), leaf(normal(6, 2, 3)), leaf(normal(1, 6, 4))
    forward = (F.conv1d(x, w, None, 2, 1, groups=2) * y).sum()
    backward = (F.conv_transpose1d(y, w, None, 2, 1, 1, groups=2) * x).sum()
    assert forward.item() == pytest.approx(backward.item())


def test_fold_counts_each_window_that_covers_a_pixel():
    image = F.fold(F.unfold(cygrad.ones(1, 3, 3), 2), 3, 2)
    assert_array_equal(array(image)[0], np.outer([1, 2, 1], [1, 2, 1]))


@pytest.mark.parametrize("dtype", [cygrad.float16, cygrad.float32])
def test_max_pool_takes_the_first_tie_and_never_the_padding(dtype):
    x = cygrad.tensor([[-INF, 2, 2, math.nan, 1]], dtype=dtype)
    values, indices = F.max_pool1d(x, 2, 2, 1, return_indices=True)
    assert_array_equal(array(values), [[-INF, 2, math.nan]])
    assert indices.tolist() == [[0, 1, 3]]


def test_mean_pools_divide_by_the_right_count():
    x = leaf([[1.0, 2, 3, 4, INF]])
    assert F.avg_pool1d(x, 3, 2, 1).tolist() == [[1, pytest.approx(3), INF]]
    assert F.avg_pool1d(x, 3, 2, 1, count_include_pad=False)[0, 0].item() == 1.5
    assert_allclose(array(F.adaptive_avg_pool1d(x, 3)), [[1.5, 3, INF]])


def test_an_empty_batch_is_pooled_at_once_however_long_its_rows():
    x = cygrad.ones(0, 2**40, requires_grad=True)
    pooled = F.adaptive_avg_pool1d(x, 2)
    pooled.sum().backward()
    assert (pooled.shape, x.grad.shape) == ((0, 2), x.shape)
    rows = cygrad.ones(0, 1, 2**40)
    assert F.avg_pool1d(rows, 2**39).shape == F.max_pool1d(rows, 2**39).shape == (0, 1, 2)
    assert F.adaptive_max_pool1d(rows, 2).shape == (0, 1, 2)


@pytest.mark.parametrize(
    ("mode", "name"), [("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")]
)
def test_padding_matches_numpy(mode, name):
    x = np.arange(24).reshape(2, 3, 4)
    expected = np.pad(x, ((0, 0), (2, 0), (1, 3)), name)
    for dtype in (cygrad.int64, cygrad.float32):
        assert_array_equal(
            array(F.pad(cygrad.tensor(x, dtype=dtype), (1, 3, 2, 0), mode)), expected
        )


@pytest.mark.parametrize("aligned", [False, True])
def test_bilinear_interpolation_matches_scipy(aligned):
    x = normal(4, 5)
    expected = ndimage.zoom(x, 2, order=1, mode="nearest", grid_mode=not aligned)
    found = F.interpolate(leaf(x)[None, None], None, 2, "bilinear", aligned)
    assert_allclose(array(found)[0, 0], expected)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_an_affine_grid_can_mirror_an_image(mode):
    x = normal(1, 2, 3, 4)
    grid = F.affine_grid(leaf([[[-1, 0, 0], [0, 1, 0]]]), x.shape, align_corners=False)
    assert_allclose(array(F.grid_sample(leaf(x), grid, mode, align_corners=False)), x[..., ::-1])


def test_pixel_shuffle_and_its_inverse():
    x = cygrad.arange(8).view(4, 1, 2)
    assert F.pixel_shuffle(x, 2).tolist() == [[[0, 2, 1, 3], [4, 6, 5, 7]]]
    assert cygrad.equal(F.pixel_unshuffle(F.pixel_shuffle(x, 2), 2), x)


def test_batch_norm_tracks_the_unbiased_variance():
    x = normal(4, 3, 5)
    mean, var = cygrad.zeros(3).double(), cygrad.ones(3).double()
    found = F.batch_norm(leaf(x), mean, var, training=True, momentum=0.25, eps=0.1)
    centred = x - x.mean((0, 2), keepdims=True)
    assert_allclose(array(found), centred / np.sqrt(x.var((0, 2), keepdims=True) + 0.1))
    assert_allclose(array(mean), 0.25 * x.mean((0, 2)))
    assert_allclose(array(var), 0.75 + 0.25 * x.var((0, 2), ddof=1))
    expected = (x - array(mean)[:, None]) / np.sqrt(array(var)[:, None] + 0.1)
    assert_allclose(array(F.batch_norm(leaf(x), mean, var, eps=0.1)), expected)


@pytest.mark.parametrize(("dtype", "offset"), [(cygrad.float32, 1e4), (cygrad.float16, 1e3)])
def test_layer_norm_survives_a_large_mean(dtype, offset):
    signs = np.tile([-1.0, 1.0], 500)
    found = F.layer_norm(cygrad.tensor(offset + signs, dtype=dtype), (1000,))
    assert found.dtype is dtype
    assert_allclose(array(found), signs, atol=1e-3)


def test_cross_entropy_with_weights_smoothing_and_ignored_samples():
    x, weight, target = normal(4, 3), np.array([0.5, 2, 3]), np.array([2, 0, -100, 1])
    scores, classes = special.log_softmax(x, 1)[[0, 1, 3]] * weight, target[[0, 1, 3]]
    picked = -scores[range(3), classes].sum() / weight[classes].sum()
    uniform = -scores.mean(1).sum() / weight[classes].sum()
    arguments = leaf(x), cygrad.tensor(target), cygrad.tensor(weight)
    assert F.cross_entropy(*arguments).item() == pytest.approx(picked)
    smoothed = F.cross_entropy(*arguments, label_smoothing=0.2)
    assert smoothed.item() == pytest.approx(0.8 * picked + 0.2 * uniform)


def test_cross_entropy_at_the_extremes():
    x = leaf([[1000, -INF, 1000], [math.nan, 0, 0]])
    loss = F.cross_entropy(x, cygrad.tensor([0, -100]))
    assert loss.item() == pytest.approx(math.log(2))
    assert_allclose(gradient(loss, x), [[-0.5, 0, 0.5], [0, 0, 0]])
    nothing = F.cross_entropy(x, cygrad.tensor([-100, -100]))
    assert math.isnan(nothing.item())
    assert not gradient(nothing, x).any()


@pytest.mark.parametrize("target", [3, -1])
@pytest.mark.parametrize("shape", [(), (1,)])
def test_a_target_must_be_a_class(target, shape):
    with pytest.raises((IndexError, RuntimeError), match="out of bounds"):
        F.cross_entropy(cygrad.zeros(1, 3, *shape), cygrad.full((1, *shape), target))


def test_binary_losses_stay_finite():
    x, target = leaf([-800, 0, 800]), cygrad.tensor([1.0, 1, 1]).double()
    losses = F.binary_cross_entropy_with_logits(x, target, reduction="none")
    assert_allclose(array(losses), [800, math.log(2), 0])
    assert_allclose(gradient(losses, x), [-1, -0.5, 0])
    losses = F.binary_cross_entropy(leaf([0, 0.5, 1]), target, reduction="none")
    assert_allclose(array(losses), [100, math.log(2), 0])


def test_regression_losses():
    x, zeros = leaf([-3, 0, 1]), cygrad.zeros(3).double()
    assert F.mse_loss(x, zeros, reduction="sum").item() == 10
    assert F.huber_loss(x, zeros, "none", 2).tolist() == [4, 0, 0.5]
    assert F.smooth_l1_loss(x, zeros, reduction="none", beta=2).tolist() == [2, 0, 0.25]
    assert gradient(F.l1_loss(x, zeros, reduction="sum"), x).tolist() == [-1, 0, 1]
    with pytest.raises(ValueError, match="reduction"):
        F.mse_loss(x, zeros, reduction="average")


def test_kl_div_with_impossible_outcomes():
    p, q = np.array([[0, 0.25, 0.75]]), np.array([[0.2, 0.3, 0.5]])
    found = F.kl_div(leaf(np.log(q)), leaf(p), reduction="batchmean")
    assert found.item() == pytest.approx(special.rel_entr(p, q).sum())


def test_a_zero_vector_has_no_direction():
    x = leaf([[0, 0]])
    assert F.cosine_similarity(x, leaf([[3, 4]])).item() == 0
    assert np.isfinite(gradient(F.normalize(x), x)).all()


@pytest.mark.parametrize("labels", [[], [1], [1, 1], [2, 1], [1, 1, 1]])
def test_ctc_sums_over_all_alignments(labels):
    scores = special.log_softmax(normal(4, 3), 1)
    likelihood = sum(
        math.exp(scores[range(4), path].sum())
        for path in itertools.product(range(3), repeat=4)
        if [label for label, _ in itertools.groupby(path) if label] == labels
    )
    targets = cygrad.tensor(labels, dtype=cygrad.int64)
    loss = F.ctc_loss(leaf(scores), targets, (4,), (len(labels),), reduction="sum")
    assert math.exp(-loss.item()) == pytest.approx(likelihood)


def test_embedding_gradient_with_repeats_and_padding():
    weight, indices = leaf(normal(3, 2)), cygrad.tensor([[2, 0], [2, 1]])
    assert gradient(F.embedding(indices, weight, 1), weight)[:, 0].tolist() == [1, 0, 2]
    scaled = F.embedding(indices, weight, scale_grad_by_freq=True)
    assert gradient(scaled, weight)[:, 0].tolist() == [1, 1, 1]
    with pytest.raises(IndexError):
        F.embedding(cygrad.tensor([3]), weight)


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_an_empty_bag_gives_zeros(mode):
    weight = normal(3, 2)
    found = F.embedding_bag(
        cygrad.tensor([2, 0, 1]), leaf(weight), cygrad.tensor([0, 2, 2]), mode=mode
    )
    assert_allclose(array(found), [getattr(weight[[2, 0]], mode)(0), [0, 0], weight[1]])


@pytest.mark.parametrize("create_graph", [False, True])
def test_attention_with_a_query_that_sees_nothing(create_graph, monkeypatch):
    monkeypatch.setattr(attention, "_SCORES_IN_A_BLOCK", 8)
    q, k, v = normal(3, 2), normal(4, 2), normal(4, 5)
    mask = np.array([[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 1, 0]], bool)
    scores = np.exp(q @ k.T / math.sqrt(2)) * mask
    weights = scores / scores.sum(1, keepdims=True).clip(1e-300)
    inputs = leaf(q), leaf(k), leaf(v)
    output = F.scaled_dot_product_attention(*inputs, cygrad.tensor(mask))
    assert_allclose(array(output), weights @ v)
    grads = cygrad.autograd.grad(output.sum(), inputs, create_graph=create_graph)
    assert not array(grads[0])[1].any()
    assert_allclose(array(grads[2]), weights.T @ np.ones((3, 5)))


@pytest.mark.parametrize("p", [0.0, 0.5])
def test_attention_saves_no_scores(p, monkeypatch):
    monkeypatch.setattr(attention, "_SCORES_IN_A_BLOCK", 2048)
    q, k, v = (leaf(normal(64, 2, seed=seed)) for seed in range(3))
    sizes = []
    with cygrad.autograd.graph.saved_tensors_hooks(
        lambda x: sizes.append(x.numel()) or x, lambda x: x
    ):
        output = F.scaled_dot_product_attention(q, k, v, dropout_p=p)
    assert max(sizes) <= q.numel()
    # The output is linear in the values, so this holds only if the same weights are dropped again.
    assert (gradient(output, v) * array(v)).sum() == pytest.approx(output.sum().item())


def test_grid_sample_shows_a_coordinate_that_is_nan():
    grid = cygrad.tensor([[[[float("nan"), 0], [9, 0], [0, 0]]]])
    found = F.grid_sample(cygrad.ones(1, 1, 3, 3), grid, align_corners=True).view(-1)
    assert found[0].isnan()
    assert found[1:].tolist() == [0, 1]


@pytest.mark.parametrize("dtype", [cygrad.float16, cygrad.float32])
@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 2)])
def test_logits_that_are_written_before_backward_are_noticed(dtype, shape):
    logits = cygrad.randn(shape, dtype=dtype, requires_grad=True) * 1
    loss = F.cross_entropy(logits, cygrad.zeros((2, *shape[2:]), dtype=cygrad.int64))
    logits.detach()[0].zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


@pytest.mark.usefixtures("three_threads")
def test_large_padding_fills_every_margin():
    values = np.random.default_rng(0).random((2, 150, 160))
    padded = F.pad(cygrad.tensor(values), (2, -3, 0, 4, 1, 1), value=7)
    expected = np.pad(values[..., :-3], ((1, 1), (0, 4), (2, 0)), constant_values=7)
    np.testing.assert_array_equal(padded.numpy(), expected)
