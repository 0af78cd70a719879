"""Each family against SciPy, and its draws against its own density."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats

import cygrad as torch
from cygrad import distributions as d
from cygrad.testing import assert_close

from .cases import OTHERS, SCALARS, SHAPE, tensors_of

# What PyTorch lacks too. Any other family must answer.
NO_MOMENTS = {"LogisticNormal", "LKJCholesky", "RelaxedBernoulli", "RelaxedOneHotCategorical"}
NO_ENTROPY = {"FisherSnedecor", "NegativeBinomial", "Poisson", "VonMises", *NO_MOMENTS}
NO_CDF = {"Beta", "StudentT", "FisherSnedecor"}
NO_ICDF = {"Gamma", "Chi2", "InverseGamma", *NO_CDF}


def over(cases):
    return pytest.mark.parametrize(("name", "arguments", "scipy"), cases, ids=[c[0] for c in cases])


def make(name, arguments):
    torch.manual_seed(0)
    return getattr(d, name)(**tensors_of(torch, arguments))


def agree(ours, theirs, tolerance=1e-9):
    np.testing.assert_allclose(ours.detach().numpy(), theirs, tolerance, tolerance, strict=True)


def double(values, **options):
    return torch.tensor(values, dtype=torch.float64, **options)


@over(SCALARS)
def test_scalar_families(name, arguments, scipy):
    ours, theirs = make(name, arguments), scipy(*map(np.array, arguments.values()))
    x, is_discrete = ours.sample((4000,)), ours.support.is_discrete
    agree(ours.log_prob(x), (theirs.logpmf if is_discrete else theirs.logpdf)(x.numpy()))
    if name != "Cauchy":  # Its variance is infinite here, and NaN in SciPy.
        agree(ours.mean, theirs.mean())
        agree(ours.variance, theirs.var())
    if name not in NO_ENTROPY:
        agree(ours.entropy(), theirs.entropy(), 1e-7)
    if name not in NO_CDF and not is_discrete:
        agree(ours.cdf(x), theirs.cdf(x.numpy()))
    if name not in NO_ICDF and not is_discrete:
        agree(ours.icdf(ours.cdf(x)), x.numpy(), 1e-7)
    below = (x[:, None] <= x[:20]).double().mean(0)
    assert np.abs(below.numpy() - theirs.cdf(x[:20].numpy())).max() < 0.035


@over(OTHERS)
def test_other_families(name, arguments, scipy):
    ours = make(name, arguments)
    x = ours.sample((4000,))
    agree(ours.log_prob(x)[:, 0], scipy(x[:, 0].numpy()))
    if name not in NO_ENTROPY:
        agree(ours.entropy(), -ours.log_prob(x).mean(0).detach().numpy(), 0.05)
    if name not in {"VonMises", "Categorical", *NO_MOMENTS}:
        agree(ours.mean, x.mean(0).numpy(), 0.1)
        agree(ours.variance, x.var(0).numpy(), 0.1)
    if name == "Kumaraswamy":
        agree(ours.cdf(x)[:, 0], stats.beta(1, SHAPE[0]).cdf(x[:, 0].numpy() ** 2))
        agree(ours.icdf(ours.cdf(x)), x.numpy(), 1e-7)


@over(SCALARS + OTHERS)
def test_draws_have_the_density(name, arguments, scipy):
    """If they do, the density's slope in each parameter averages to 0."""
    if name in ("Uniform", "Pareto") or "scale_tril" in arguments:
        arguments = {key: torch.tensor(value) for key, value in arguments.items()}
    parameters = tensors_of(torch, arguments)
    torch.manual_seed(0)
    ours = getattr(d, name)(**parameters)
    x = ours.sample((20000,))
    assert ours.support.check(x).all()
    assert not x.requires_grad
    if (density := ours.log_prob(x)).requires_grad:
        density.mean(0).sum().backward()
        slopes = [each.grad for each in parameters.values() if isinstance(each, torch.Tensor)]
        assert max(each.abs().max() for each in slopes) < 0.15


@over(SCALARS + OTHERS)
def test_shapes(name, arguments, scipy):
    ours = make(name, arguments)
    wide = pickle.loads(pickle.dumps(ours)).expand((3, *ours.batch_shape))
    x = wide.sample((2,))
    assert type(wide) is type(ours)
    assert repr(wide).startswith(name)
    assert x.shape == (2, 3, *ours.batch_shape, *ours.event_shape)
    assert ours.sample((0,)).shape == (0, *x.shape[2:])
    assert ours.support.event_dim == len(ours.event_shape)
    agree(wide.log_prob(x), ours.log_prob(x).detach().numpy())
    if ours.has_enumerate_support:
        agree(wide.log_prob(wide.enumerate_support()).exp().sum(0), np.ones(wide.batch_shape))
    with pytest.raises(ValueError, match="support"):
        ours.log_prob(x * math.nan)
    last = [*arguments][-1]
    with pytest.raises(ValueError, match="Expected parameter"):
        make(name, arguments | {last: (np.array(arguments[last]) * np.nan).tolist()})


@over([case for case in SCALARS if getattr(d, case[0]).has_rsample and "Cauchy" not in case[0]])
def test_reparameterised_draws_give_the_gradient_of_the_mean(name, arguments, scipy):
    torch.manual_seed(0)
    parameters = tensors_of(torch, arguments)
    ours = getattr(d, name)(**parameters)
    options = {"inputs": [*parameters.values()], "materialize_grads": True, "retain_graph": True}
    estimates = torch.autograd.grad(ours.rsample((10000,)).mean(0).sum(), **options)
    for estimate, exact in zip(
        estimates, torch.autograd.grad(ours.mean.sum(), **options), strict=True
    ):
        agree(estimate, exact.numpy(), 0.08)


@pytest.mark.parametrize("name", ["Beta", "Kumaraswamy", "Gamma", "InverseGamma", "Weibull"])
def test_the_mode_is_where_the_density_is_flat(name):
    ours = getattr(d, name)(double(2.0), double(4.5))
    assert torch.func.grad(ours.log_prob)(ours.mode).abs() < 1e-9


def test_a_gamma_draw_keeps_its_quantile():
    torch.manual_seed(0)
    a = double([0.05, 0.9, 3.0, 50.0, 1e4] * 20, requires_grad=True)
    x = d.Gamma(a, 1.0).rsample()
    [slope] = torch.autograd.grad(x.sum(), a, create_graph=True)
    shape = a.detach().numpy()
    share, step = stats.gamma.cdf(x.detach().numpy(), shape), 1e-6 * shape
    moved = stats.gamma.ppf(share, shape + step) - stats.gamma.ppf(share, shape - step)
    np.testing.assert_allclose(slope.detach().numpy(), moved / (2 * step), 1e-6)
    with pytest.raises(NotImplementedError, match="second derivative"):
        slope.sum().backward()

    def draw(a):
        torch.manual_seed(0)
        return d.Gamma(a, 1.0).rsample()

    agree(torch.func.jvp(draw, (a,), (torch.ones_like(a),))[1], slope.detach().numpy())
    assert (torch.vmap(torch.func.grad(draw), randomness="different")(a[1:5]) > 0).all()


def test_tiny_concentrations_give_corners():
    torch.manual_seed(0)
    x = d.Beta(1e-4, 3e-4).sample((2000,))
    assert ((x > 0) & (x < 1)).all()
    assert ((x > 0.01) & (x < 0.99)).float().mean() < 0.01
    assert x.mean().item() == pytest.approx(0.25, abs=0.04)


def test_impossible_outcomes_leave_no_nan():
    logits = torch.tensor([0.0, -math.inf, 1.0], requires_grad=True)
    masked = d.Categorical(logits=logits)
    (
        masked.entropy() + masked.log_prob(torch.tensor(0)) + d.kl_divergence(masked, masked)
    ).backward()
    assert logits.grad.isfinite().all()
    assert (masked.sample((100,)) != 1).all()
    assert d.Bernoulli(logits=logits).log_prob(torch.zeros(3))[1] == 0
    assert d.Geometric(1.0).log_prob(torch.tensor(0.0)) == 0
    assert d.Poisson(0.0).log_prob(torch.tensor(0.0)) == 0


def test_uniform_draws_stop_short_of_the_open_end():
    narrow = d.Uniform(1000.0, 1000.001)
    assert narrow.log_prob(narrow.sample((500,))).isfinite().all()


def test_mixtures():
    torch.manual_seed(0)
    means = double([[-2.0, 0.0], [3.0, 1.0]])
    parts = d.Independent(d.Normal(means, 0.5), 1)
    mixture = d.MixtureSameFamily(d.Categorical(double([1.0, 3.0])), parts).expand((3,))
    x = mixture.sample((3000,))
    first, second = (stats.multivariate_normal(m, 0.25).pdf(x.numpy()) for m in means.tolist())
    agree(mixture.log_prob(x), np.log(0.25 * first + 0.75 * second))
    agree(mixture.mean, x.mean(0).numpy(), 0.07)
    agree(mixture.variance, x.var(0).numpy(), 0.07)
    agree(parts.entropy(), np.full(2, 2 * stats.norm(0, 0.5).entropy()))
    line = d.MixtureSameFamily(d.Categorical(double([1.0, 3.0])), d.Normal(means[:, 0], 0.5))
    agree(line.cdf(x[..., 0]), stats.norm([-2, 3], 0.5).cdf(x[..., :1].numpy()) @ [0.25, 0.75])


def test_larger_correlation_matrices():
    torch.manual_seed(0)
    factors = d.LKJCholesky(4, double(1.5)).sample((4000,))
    for correlations in (factors @ factors.mT)[:, 3, :3].T:
        assert stats.kstest(correlations.numpy(), stats.beta(2.5, 2.5, -1, 2).cdf).pvalue > 1e-3


def test_subclasses_with_state_must_expand_it_themselves():
    class Labelled(d.Normal):
        def __init__(self, label):
            super().__init__(0.0, 1.0)
            self.label = label

    class Expanding(Labelled):
        def expand(self, batch_shape, _instance=None):
            new = self._get_checked_instance(Expanding, _instance)
            new.label = self.label
            return super().expand(batch_shape, new)

    with pytest.raises(NotImplementedError, match="expand"):
        Labelled("a").expand((2,))
    wide = Expanding("a").expand((2,))
    assert (wide.label, wide.sample().shape) == ("a", (2,))


@pytest.mark.parametrize("shape", [-1.5, -0.3, 0.0, 1e-7, 0.2])
def test_the_generalised_pareto_is_scipys(shape):
    ours = torch.distributions.GeneralizedPareto(torch.tensor(1.0).double(), 2.0, shape)
    theirs, shares = stats.genpareto(shape, 1, 2), np.array([0.01, 0.5, 0.99])
    x = ours.icdf(torch.tensor(shares))
    found = *x, *ours.log_prob(x), *ours.cdf(x), ours.mean, ours.variance, ours.entropy()
    expected = *theirs.ppf(shares), *theirs.logpdf(x.numpy()), *shares, *theirs.stats()
    np.testing.assert_allclose([each.item() for each in found], [*expected, theirs.entropy()], 1e-9)


@pytest.mark.parametrize("logit", [-40.0, -2.0, -0.049, 0.0, 1e-6, 0.051, 3.0, 40.0])
def test_the_continuous_bernoulli_agrees_with_integrals(logit):
    ours = torch.distributions.ContinuousBernoulli(logits=torch.tensor(logit, dtype=torch.float64))
    nodes, weights = map(torch.tensor, np.polynomial.legendre.leggauss(60))
    x = (nodes + 1) / 2
    mass = weights / 2 * ours.log_prob(x).exp()
    assert_close(ours.log_prob(x).diff(), logit * x.diff())
    found = mass.sum(), mass @ x, mass @ (x - ours.mean) ** 2, -mass @ ours.log_prob(x)
    assert_close(
        found, (x.new_ones(()), ours.mean, ours.variance, ours.entropy()), atol=1e-11, rtol=0
    )
    assert_close(ours.cdf(ours.icdf(x)), x)
    assert_close(ours.cdf(x[7]), x[7] * (weights / 2) @ ours.log_prob(x * x[7]).exp())
