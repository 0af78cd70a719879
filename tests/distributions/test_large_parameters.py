"""Large counts, concentrations and degrees of freedom, in values and gradients, against mpmath."""

import itertools
import math

import mpmath as mp
import numpy as np
import pytest
from mpmath import digamma as psi
from mpmath import log, pi
from mpmath import loggamma as lg
from scipy import special, stats

import cygrad as torch
from cygrad import distributions as d

KL = d.kl_divergence


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(60):
        yield


def vector(*parts):
    return torch.stack(parts)


def log_beta(*a):
    return sum(map(lg, a)) - lg(sum(a))


def binomial(n, p, k):
    return lg(n + 1) - lg(k + 1) - lg(n - k + 1) + k * log(p) + (n - k) * log(1 - p)


def gamma(a, r, x):
    return a * log(r) + (a - 1) * log(x) - r * x - lg(a)


def student(n, x):
    return -(n + 1) / 2 * log(1 + x * x / n) - log(n) / 2 - log_beta(n / 2, mp.mpf(0.5))


def dirichlet_entropy(*a):
    return log_beta(*a) - sum((each - 1) * (psi(each) - psi(sum(a))) for each in a)


def gamma_entropy(a, r):
    return a + lg(a) + (1 - a) * psi(a) - log(r)


def trial(p, q):
    return p * log(p / q) + (1 - p) * log((1 - p) / (1 - q))


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def wishart(n, s, t):
    """At `t` times the identity, where the covariance is `s` times it, in two dims."""
    return (n - 3) * log(t) - t / s - n * log(2 * s) - lg(n / 2) - lg((n - 1) / 2) - log(pi) / 2


def wishart_entropy(n, s):
    shapes = n / 2, (n - 1) / 2
    gammas = sum(lg(each) - (n - 3) / 2 * psi(each) for each in shapes)
    return 3 * log(2 * s) + log(pi) / 2 + gammas + n


def eye(scale):
    return scale * torch.eye(2, dtype=scale.dtype)


def near(x, n):
    """About one deviation from x, in a distribution of size n."""
    return x * (1 + n**-0.5)


# Each has cygrad's form, the formula, and the arguments for a size. Counts are ints.
FORMULAS = {
    "Binomial": (lambda n, p, k: d.Binomial(n, p).log_prob(k), binomial,
                 lambda n: (int(n), 0.3, int(near(0.3 * n, n)))),
    "Binomial, rare": (lambda n, p, k: d.Binomial(n, p).log_prob(k), binomial,
                       lambda n: (int(n), 3 / n, 2)),
    "Binomial, logits": (lambda n, z, k: d.Binomial(n, logits=z).log_prob(k),
                         lambda n, z, k: binomial(n, sigmoid(z), k),
                         lambda n: (int(n), math.log(n), int(n))),
    "Binomial, far": (lambda n, z, k: d.Binomial(n, logits=z).log_prob(k),
                      lambda n, z, k: binomial(n, sigmoid(z), k),
                      lambda n: (int(n), -900.0, int(n / 2))),
    "Multinomial": (lambda p, q, j, k: d.Multinomial(10**13, vector(p, q)).log_prob(vector(j, k)),
                    lambda p, q, j, k: binomial(j + k, p / (p + q), j),
                    lambda n: (0.75, 0.25, int(near(0.75 * n, n)), int(0.25 * n))),
    "NegativeBinomial": (lambda r, p, k: d.NegativeBinomial(r, p).log_prob(k),
                         lambda r, p, k: binomial(r + k, p, k) + log(r / (r + k)),
                         lambda n: (n, 0.5, int(near(n, n)))),
    "NegativeBinomial, rare": (lambda r, p, k: d.NegativeBinomial(r, p).log_prob(k),
                               lambda r, p, k: binomial(r + k, p, k) + log(r / (r + k)),
                               lambda n: (n, 5 / n, 3)),
    "Poisson": (lambda r, k: d.Poisson(r).log_prob(k), lambda r, k: gamma(k + 1, 1, r),
                lambda n: (n, int(near(n, n)))),
    "Geometric": (lambda p, k: d.Geometric(p).log_prob(k), lambda p, k: log(p) + k * log(1 - p),
                  lambda n: (1 / n, int(2 * n))),
    "Gamma": (lambda a, r, x: d.Gamma(a, r).log_prob(x), gamma, lambda n: (n, 3.0, near(n / 3, n))),
    "Gamma, tiny": (lambda a, r, x: d.Gamma(a, r).log_prob(x), gamma, lambda n: (1 / n, 3.0, 1e-9)),
    "Chi2": (lambda n, x: d.Chi2(n).log_prob(x), lambda n, x: gamma(n / 2, 0.5, x),
             lambda n: (n, near(n, n))),
    "InverseGamma": (lambda a, r, x: d.InverseGamma(a, r).log_prob(x),
                     lambda a, r, x: gamma(a, r, 1 / x) - 2 * log(x), lambda n: (n, n, near(1, n))),
    "Beta": (lambda a, b, x: d.Beta(a, b).log_prob(x),
             lambda a, b, x: (a - 1) * log(x) + (b - 1) * log(1 - x) - log_beta(a, b),
             lambda n: (n, 2 * n, near(1 / 3, n))),
    "Beta, lopsided": (lambda a, b, x: d.Beta(a, b).log_prob(x),
                       lambda a, b, x: (a - 1) * log(x) + (b - 1) * log(1 - x) - log_beta(a, b),
                       lambda n: (0.5, n, 1 / n)),
    "Dirichlet": (lambda a, b, x, y: d.Dirichlet(vector(a, b)).log_prob(vector(x, y)),
                  lambda a, b, x, y: (a - 1) * log(x) + (b - 1) * log(y) - log_beta(a, b),
                  lambda n: (near(n, n), 3 * n, 0.25, 0.75)),
    "StudentT": (lambda n, x: d.StudentT(n).log_prob(x), student, lambda n: (n, 0.7)),
    "FisherSnedecor": (lambda m, n, x: d.FisherSnedecor(m, n).log_prob(x),
                       lambda m, n, x: m / 2 * log(m * x / n) - (m + n) / 2 * log(1 + m * x / n)
                       - log(x) - log_beta(m / 2, n / 2), lambda n: (n, 2 * n, near(1, n))),
    "Kumaraswamy": (lambda a, b, x: d.Kumaraswamy(a, b).log_prob(x),
                    lambda a, b, x: log(a * b) + (a - 1) * log(x) + (b - 1) * log(1 - x**a),
                    lambda n: (2.0, n, 2 * n**-0.5)),
    "VonMises": (lambda k, x: d.VonMises(0.0, k).log_prob(x),
                 lambda k, x: k * mp.cos(x) - log(2 * pi * mp.besseli(0, k)),
                 lambda n: (n, 2 * n**-0.5)),
    "Weibull": (lambda s, k, x: d.Weibull(s, k).log_prob(x),
                lambda s, k, x: log(k / s) + (k - 1) * log(x / s) - (x / s) ** k,
                lambda n: (3.0, n**0.5, 3 - 3 * n**-0.5)),
    "Pareto": (lambda s, a, x: d.Pareto(s, a).log_prob(x),
               lambda s, a, x: log(a / x) - a * log(x / s),
               lambda n: (3.0, n**0.5, near(3, n / 9))),
    "LKJCholesky": (lambda e: d.LKJCholesky(2, e).log_prob(eye(e.new_ones(()))),
                    lambda e: -log_beta(e, mp.mpf(0.5)), lambda n: (n,)),
    "Wishart": (lambda n, s, t: d.Wishart(n, eye(s)).log_prob(eye(t)), wishart,
                lambda n: (min(n, 1e8), 3.0, near(3 * min(n, 1e8), min(n, 1e8)))),
    "Gamma entropy": (lambda a, r: d.Gamma(a, r).entropy(), gamma_entropy, lambda n: (n, 3.0)),
    "InverseGamma entropy": (lambda a, r: d.InverseGamma(a, r).entropy(),
                             lambda a, r: gamma_entropy(a, 1 / r) - 2 * psi(a), lambda n: (n, 3.0)),
    "Beta entropy": (lambda a, b: d.Beta(a, b).entropy(), dirichlet_entropy, lambda n: (n, 0.5)),
    "Dirichlet entropy": (lambda *a: d.Dirichlet(vector(*a)).entropy(), dirichlet_entropy,
                          lambda n: (n, 3 * n, 30.0)),
    "StudentT entropy": (lambda n: d.StudentT(n).entropy(),
                         lambda n: (n + 1) / 2 * (psi((n + 1) / 2) - psi(n / 2)) - student(n, 0),
                         lambda n: (n,)),
    "Geometric entropy": (lambda p: d.Geometric(p).entropy(),
                          lambda p: -log(p) - (1 - p) / p * log(1 - p), lambda n: (1 / n,)),
    "Wishart entropy": (lambda n, s: d.Wishart(n, eye(s)).entropy(), wishart_entropy,
                        lambda n: (n, 3.0)),
    "Gamma KL": (lambda a, b, r: KL(d.Gamma(a, 1.0), d.Gamma(b, r)),
                 lambda a, b, r: (a - b) * psi(a) - lg(a) + lg(b) - b * log(r) + a * (r - 1),
                 lambda n: (n, near(3 * n, n), 3.0)),
    "Gamma to normal": (lambda a, m, s: KL(d.Gamma(a, 3.0), d.Normal(m, s)),
                        lambda a, m, s: (a / 9 + (a / 3 - m) ** 2) / (2 * s * s)
                        + log(2 * pi * s * s) / 2 - gamma_entropy(a, 3),
                        lambda n: (n, near(n / 3, n), n**0.5)),
    "Beta KL": (lambda a, b, s, t: KL(d.Beta(a, b), d.Beta(s, t)),
                lambda a, b, s, t: log_beta(s, t) - log_beta(a, b) + (a - s) * psi(a)
                + (b - t) * psi(b) - (a + b - s - t) * psi(a + b),
                lambda n: (n, 2 * n, near(3 * n, n), 6 * n)),
    "Poisson KL": (lambda a, b: KL(d.Poisson(a), d.Poisson(b)),
                   lambda a, b: a * log(a / b) - a + b, lambda n: (n, near(n, n))),
    "Binomial KL": (lambda n, p, q: KL(d.Binomial(n, p), d.Binomial(n, q)),
                    lambda n, p, q: n * trial(p, q), lambda n: (int(n), 0.3, near(0.3, n))),
    "Binomial KL, rare": (lambda n, p, q: KL(d.Binomial(n, p), d.Binomial(n, q)),
                          lambda n, p, q: n * trial(p, q), lambda n: (int(n), 1 / n, 3 / n)),
    "Geometric KL": (lambda p, q: KL(d.Geometric(p), d.Geometric(q)),
                     lambda p, q: trial(p, q) / p, lambda n: (1 / n, 3 / n)),
    "Bernoulli": (lambda p: d.Bernoulli(p).log_prob(p.new_ones(())), log, lambda n: (1 / n,)),
    "Categorical": (lambda p: d.Categorical(vector(p, 1 - p)).log_prob(torch.tensor(0)), log,
                    lambda n: (1 / n,)),
}  # fmt: skip


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("size", [12.0, 900.0, 3e4, 3e7, 1e11])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-6), (torch.float64, 1e-9)])
def test_values_and_gradients(name, size, dtype, tolerance):
    ours, formula, arguments = FORMULAS[name]
    given = [torch.tensor(x, dtype=dtype, requires_grad=type(x) is float) for x in arguments(size)]
    exact = [mp.mpf(each.item()) for each in given]
    if name == "Wishart":  # It relies on float64 alone.
        tolerance = max(tolerance, size * 1e-14)
    found = ours(*given)
    assert found.dtype is dtype
    assert found.item() == pytest.approx(float(formula(*exact)), rel=tolerance, abs=tolerance)
    found.backward()
    for position, each in enumerate(given):
        if each.requires_grad:
            orders = [int(i == position) for i in range(len(given))]
            slope = float(mp.diff(formula, exact, orders, h=exact[position] * 1e-20))
            floor = 1e-12 / abs(each.item()) + 1e-16  # Terms near 1 round in float64.
            assert each.grad.item() == pytest.approx(slope, rel=100 * tolerance, abs=floor)


def test_small_and_large_parameters_in_one_batch():
    a = torch.tensor([1e-20, 1.0, 1.0, 25.0, 1e8, 1e8], requires_grad=True)
    x = torch.tensor([1.0, 0.0, 2.0, 20.0, 1e8, 1.0], requires_grad=True)

    def total(a, x):
        return d.Gamma(a, 1.0).log_prob(x) + d.Gamma(a, 1.0).entropy() + d.StudentT(a).log_prob(x)

    together, apart = total(a, x), torch.stack(list(map(total, a, x)))
    assert torch.allclose(together, apart)
    assert torch.allclose(torch.vmap(total)(a, x), apart)
    assert torch.allclose(*(torch.autograd.grad(y.sum(), x)[0] for y in (together, apart)))


def test_counts_that_float32_cannot_hold():
    count, chance = 2**24 + 3, 1 - 2.0**-23
    trials = d.Binomial(count, chance).expand((1,))
    expected = stats.binom.logpmf([count - 1, count], count, chance)
    np.testing.assert_allclose(trials.log_prob(torch.tensor([count - 1, count])), expected, 1e-6)
    np.testing.assert_allclose(trials.log_prob(torch.tensor(float(count))), expected[1], 1e-6)
    found = d.Poisson(2.0**30).log_prob(torch.tensor(2**30 + 10**6 + 63))
    assert found.item() == pytest.approx(float(gamma(2**30 + 10**6 + 64, 1, 2**30)), rel=1e-6)


@pytest.mark.parametrize("count", [0, 5, 10**9])
def test_certain_outcomes(count):
    p = torch.tensor([0.0, 1.0], dtype=torch.float64, requires_grad=True)
    sure = torch.tensor([0, count])
    found = [
        d.Binomial(count, p).log_prob(sure),
        d.Binomial(count, logits=p.detach().logit()).log_prob(sure),
        d.Binomial(count, p).entropy(),
        KL(d.Binomial(count, p), d.Binomial(count, p)),
        d.Multinomial(count, p).log_prob(sure),
        d.Multinomial(count, p).entropy(),
        d.NegativeBinomial(count, p[0]).log_prob(sure[0]),
        KL(d.Poisson(p[0]), d.Poisson(p[0])),
    ]
    for each in found:
        np.testing.assert_allclose(each.detach(), 0, atol=1e-12)
    assert torch.autograd.grad(sum(each.sum() for each in found), p)[0].isfinite().all()
    assert not count or (d.Binomial(count, p).log_prob(sure.flip(0)) == -math.inf).all()


@pytest.mark.parametrize("count", [1, 70, 130, 5000, 10**6])
@pytest.mark.parametrize("chance", [2.0**-20, 2.0**-7, 0.5, 1 - 2.0**-10])
def test_entropies_of_counts(count, chance):
    def entropy(p):
        return special.entr(stats.binom.pmf(np.arange(count + 1), count, p)).sum()

    step = 1e-4 * min(chance, 1 - chance)
    slope = (entropy(chance + step) - entropy(chance - step)) / (2 * step)
    for make in (d.Binomial, lambda n, p: d.Multinomial(n, vector(p, 1 - p))):
        p = torch.tensor(chance, dtype=torch.float64, requires_grad=True)
        (found := make(count, p).entropy()).backward()
        assert found.item() == pytest.approx(entropy(chance), rel=1e-8)
        assert p.grad.item() == pytest.approx(slope, rel=1e-5, abs=1e-7)


def test_absurd_counts_take_no_time():
    torch.manual_seed(0)
    count, shares = 2**50, torch.tensor([0.5, 0.0, 0.125, 0.125, 0.25], dtype=torch.float64)
    normal = math.log(math.tau * math.e * count / 4) / 2
    assert d.Binomial(count, 0.5).entropy().item() == pytest.approx(normal)
    choices = d.Multinomial(count, shares.expand(2, -1))
    drawn = choices.sample((1000,))
    assert (drawn.sum(-1) == count).all()
    np.testing.assert_allclose(drawn.mean(0), choices.mean, 1e-7)
    np.testing.assert_allclose(drawn.var(0), choices.variance, 0.2)
    assert d.StudentT(math.inf).log_prob(torch.ones(())) == pytest.approx(stats.norm.logpdf(1))


def test_distribution_functions_and_variances():
    def check(found, expected):
        assert found.item() == pytest.approx(float(expected), rel=1e-5, abs=0)

    x = torch.tensor(1e8 / 3 + 2000)
    check(d.Gamma(1e8, 3.0).cdf(x), special.gammainc(1e8, 3 * x.item()))
    check(d.InverseGamma(100.0, 100.0).cdf(torch.tensor(0.5)), special.gammaincc(100, 200))
    x = torch.tensor(7.000001)  # float32 has to round its ratio to the scale.
    check(d.Weibull(7.0, 1e6).cdf(x), stats.weibull_min.cdf(x.item(), 1e6, scale=7))
    check(d.Pareto(7.0, 1e6).cdf(x), stats.pareto.cdf(x.item(), 1e6, scale=7))
    check(d.HalfNormal(1e9).cdf(x), stats.halfnorm.cdf(x.item(), scale=1e9))
    check(d.HalfCauchy(1e9).cdf(x), stats.halfcauchy.cdf(x.item(), scale=1e9))
    check(d.Beta(1e8, 1.0).variance, stats.beta.var(1e8, 1))
    check(d.Weibull(1.0, 1e4).variance, stats.weibull_min.var(1e4))
    check(d.Kumaraswamy(1.0, 1e8).variance, stats.beta.var(1, 1e8))
    check(d.VonMises(0.0, 1e5).variance, 1 - mp.besseli(1, 1e5) / mp.besseli(0, 1e5))
    check(d.NegativeBinomial(1e9, 1e-9).mean, 1)
    check(d.Binomial(1e9, logits=20.0).variance, 1e9 * math.exp(-20))


def normal_vectors(kind, loc, factor, diagonal):
    if kind == "low rank":
        return d.LowRankMultivariateNormal(loc, factor, diagonal)
    return d.MultivariateNormal(loc, factor @ factor.mT + diagonal.diag_embed())


@pytest.mark.parametrize("kinds", [*itertools.product(["low rank", "dense"], repeat=2)][:3])
def test_divergences_of_low_rank_normals(kinds):
    torch.manual_seed(0)
    shapes = [(4, 1, 30), (30, 3), (2, 30), (30,), (2, 30, 2), (30,)]
    given = [torch.randn(each) for each in shapes]
    for kind, at in zip(kinds, (2, 5), strict=True):
        given[at] = given[at].sigmoid() * (1e-6 if kind == "low rank" else 1) + 1e-7

    def outcome(kinds, dtype):
        leaves = [each.to(dtype, copy=True).requires_grad_() for each in given]
        p, q = normal_vectors(kinds[0], *leaves[:3]), normal_vectors(kinds[1], *leaves[3:])
        found = KL(p, q)
        return found, *torch.autograd.grad(found.sum(), leaves)

    pairs = zip(outcome(kinds, torch.float32), outcome(["dense"] * 2, torch.float64), strict=True)
    for found, expected in pairs:
        assert (found.dtype, found.shape) == (torch.float32, expected.shape)
        assert (found - expected).abs().max() < 1e-4 * expected.abs().max()


def test_low_rank_normals_with_little_noise_and_many_dims():
    torch.manual_seed(0)
    size = 200_000  # A dense covariance would take 160 GB.
    factor = torch.randn(size, 2)
    p = d.LowRankMultivariateNormal(torch.zeros(size), factor, torch.full((size,), 2.0**-20))
    assert abs(KL(p, p).item()) < 1e-3
    x = p.sample()
    wide, exact = factor.double().numpy(), x.double().numpy()
    inner = wide.T @ wide * 2**20 + np.eye(2)
    z = np.linalg.solve(inner, wide.T @ exact * 2**20)
    distance = np.square(exact - wide @ z).sum() * 2**20 + z @ z
    volume = np.linalg.slogdet(inner)[1] + size * math.log(math.tau * 2.0**-20)
    assert p.log_prob(x).item() == pytest.approx(-(distance + volume) / 2, rel=1e-6)
