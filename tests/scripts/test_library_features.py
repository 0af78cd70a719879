"""Sobol points, windows, orthogonal weights, causal biases, counts of flops and TensorBoard."""

import numpy as np
import pytest
from scipy import stats

import cygrad
from cygrad import nn
from cygrad.nn.attention import SDPBackend, bias, sdpa_kernel
from cygrad.nn.functional import scaled_dot_product_attention
from cygrad.quasirandom import SobolEngine
from cygrad.signal import windows
from cygrad.testing import assert_close
from cygrad.utils.flop_counter import FlopCounterMode


@pytest.mark.parametrize("scramble", [False, True])
def test_sobol_points_are_stratified_and_can_be_skipped(scramble):
    engine = SobolEngine(5, scramble, seed=3)
    points = engine.draw_base2(6, dtype=cygrad.float64)
    assert (points * 64).long().sort(0).values.equal(cygrad.arange(64)[:, None].expand(64, 5))
    assert len(((points[:, :2] * 8).long() @ cygrad.tensor([8, 1])).unique()) == 64
    assert bool(points[0].any()) is scramble
    assert engine.reset().fast_forward(9).draw(3, dtype=cygrad.float64).equal(points[9:12])
    with pytest.raises(ValueError, match="no power of 2"):
        engine.draw_base2(1)


def test_windows():
    assert_close(windows.hann(8, sym=False), cygrad.hann_window(8))
    assert_close(windows.kaiser(7, beta=3.0), cygrad.kaiser_window(7, False, 3.0))
    assert_close(windows.general_cosine(6, a=[0.54, 0.46]), windows.hamming(6))
    assert_close(windows.gaussian(3, std=2.0), cygrad.tensor([-1 / 8, 0, -1 / 8]).exp())
    assert_close(windows.exponential(3, center=0, sym=False), (-cygrad.arange(3.0)).exp())
    with pytest.raises(ValueError, match="std"):
        windows.gaussian(3, std=0)


@pytest.mark.parametrize("shape", [(4, 4), (5, 3), (3, 5)])
@pytest.mark.parametrize("kind", ["matrix_exp", "cayley", "householder"])
@pytest.mark.parametrize("trivialization", [False, True])
def test_orthogonal_weights_stay_so(shape, kind, trivialization):
    layer = nn.Linear(*reversed(shape), dtype=cygrad.float64)
    nn.utils.parametrizations.orthogonal(layer, "weight", kind, use_trivialization=trivialization)
    before = layer.weight.detach()
    (layer.weight * cygrad.randn(shape)).sum().backward()
    cygrad.optim.SGD(layer.parameters(), 0.3).step()
    assert not cygrad.allclose(layer.weight, before)
    assert_close(cygrad.linalg.svdvals(layer.weight), before.new_ones(min(shape)))
    if trivialization or kind == "householder":
        layer.weight = before
        assert_close(layer.weight, before)


def test_causal_biases():
    query, key = cygrad.randn(2, 3, 4), cygrad.randn(2, 5, 4)
    with sdpa_kernel(SDPBackend.MATH):
        whole = scaled_dot_product_attention(key, key, key, is_causal=True)
    last = scaled_dot_product_attention(key[:, 2:], key, key, bias.causal_lower_right(3, 5))
    assert_close(last, whole[:, 2:])
    first = scaled_dot_product_attention(query, key, key, attn_mask=bias.causal_upper_left(3, 5))
    assert_close(first, scaled_dot_product_attention(query, key, key, is_causal=True))


def test_flops_by_module():
    model = nn.Sequential(nn.Conv2d(4, 6, 3, 2, 1, groups=2), nn.Flatten(), nn.Linear(150, 2))
    with FlopCounterMode(display=False) as counter:
        result = model(cygrad.ones(2, 4, 9, 9))
        with pytest.raises(NotImplementedError, match="backward"):
            result.sum().backward()
    assert counter.get_flop_counts()["Sequential.2"] == {"linear": 2 * 2 * 150 * 2}
    assert counter.get_total_flops() == 1200 + 2 * 2 * 25 * 6 * 2 * 9


@pytest.mark.parametrize("shape", [-1.5, -0.3, 0.0, 1e-7, 0.2])
def test_the_generalised_pareto_is_scipys(shape):
    ours = cygrad.distributions.GeneralizedPareto(cygrad.tensor(1.0).double(), 2.0, shape)
    theirs, shares = stats.genpareto(shape, 1, 2), np.array([0.01, 0.5, 0.99])
    x = ours.icdf(cygrad.tensor(shares))
    found = *x, *ours.log_prob(x), *ours.cdf(x), ours.mean, ours.variance, ours.entropy()
    expected = *theirs.ppf(shares), *theirs.logpdf(x.numpy()), *shares, *theirs.stats()
    np.testing.assert_allclose([each.item() for each in found], [*expected, theirs.entropy()], 1e-9)


@pytest.mark.parametrize("logit", [-40.0, -2.0, -0.049, 0.0, 1e-6, 0.051, 3.0, 40.0])
def test_the_continuous_bernoulli_agrees_with_integrals(logit):
    ours = cygrad.distributions.ContinuousBernoulli(
        logits=cygrad.tensor(logit, dtype=cygrad.float64)
    )
    nodes, weights = map(cygrad.tensor, np.polynomial.legendre.leggauss(60))
    x = (nodes + 1) / 2
    mass = weights / 2 * ours.log_prob(x).exp()
    assert_close(ours.log_prob(x).diff(), logit * x.diff())
    found = mass.sum(), mass @ x, mass @ (x - ours.mean) ** 2, -mass @ ours.log_prob(x)
    assert_close(
        found, (x.new_ones(()), ours.mean, ours.variance, ours.entropy()), atol=1e-11, rtol=0
    )
    assert_close(ours.cdf(ours.icdf(x)), x)
    assert_close(ours.cdf(x[7]), x[7] * (weights / 2) @ ours.log_prob(x * x[7]).exp())


def test_tensorboard_reads_what_is_written(tmp_path):
    reading = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    from cygrad.utils.tensorboard import SummaryWriter

    with SummaryWriter(tmp_path) as writer:
        writer.add_scalar("loss", cygrad.tensor(0.5, requires_grad=True), 3)
        writer.add_histogram("weights", cygrad.tensor([0.0, 1, 1, 4]), bins=2)
        writer.add_images("pictures", cygrad.rand(10, 1, 3, 4))
        writer.add_text("note", "<b>")
        writer.add_hparams({"lr": 0.1}, {"score": 2}, run_name="trial")
    events = reading.EventAccumulator(str(tmp_path)).Reload()
    assert [(each.step, each.value) for each in events.Scalars("loss")] == [(3, 0.5)]
    histogram = events.Histograms("weights")[0].histogram_value
    assert (histogram.bucket, histogram.bucket_limit) == ([0, 3, 1], [0, 2, 4])
    assert [(each.height, each.width) for each in events.Images("pictures")] == [(6, 32)]
    assert events.Tensors("note/text_summary")[0].tensor_proto.string_val == [b"<b>"]
    assert reading.EventAccumulator(str(tmp_path / "trial")).Reload().Scalars("score")[0].value == 2
