"""One batch of each family, with SciPy's counterpart. `tools.compare` runs them on PyTorch too."""

import numpy as np
from scipy import stats

LOC, SCALE, SHAPE, P = [-1.0, 0.5], [0.7, 2.0], [4.5, 9.0], [0.2, 0.7]
SHARES = [[0.2, 0.5, 0.3], [0.6, 0.1, 0.3]]
MATRIX, FACTOR = [[2.0, 0.6], [0.6, 1.0]], [[1.5, 0.0], [-0.4, 0.8]]
LOCS = [LOC, SCALE, P]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


# The class, its arguments, and the same in SciPy. Lists become tensors and arrays.
SCALARS = [
    ("Normal", {"loc": LOC, "scale": SCALE}, stats.norm),
    ("LogNormal", {"loc": LOC, "scale": P}, lambda m, s: stats.lognorm(s, scale=np.exp(m))),
    ("HalfNormal", {"scale": SCALE}, lambda s: stats.halfnorm(0, s)),
    ("HalfCauchy", {"scale": SCALE}, lambda s: stats.halfcauchy(0, s)),
    ("Uniform", {"low": LOC, "high": SHAPE}, lambda a, b: stats.uniform(a, b - a)),
    ("Exponential", {"rate": SCALE}, lambda r: stats.expon(0, 1 / r)),
    ("Laplace", {"loc": LOC, "scale": SCALE}, stats.laplace),
    ("Cauchy", {"loc": LOC, "scale": SCALE}, stats.cauchy),
    ("Gumbel", {"loc": LOC, "scale": SCALE}, stats.gumbel_r),
    ("Gamma", {"concentration": SCALE, "rate": SHAPE}, lambda a, r: stats.gamma(a, 0, 1 / r)),
    ("Chi2", {"df": SHAPE}, stats.chi2),
    ("InverseGamma", {"concentration": SHAPE, "rate": P}, lambda a, r: stats.invgamma(a, 0, r)),
    ("Beta", {"concentration1": SCALE, "concentration0": SHAPE}, stats.beta),
    ("StudentT", {"df": SHAPE, "loc": LOC, "scale": SCALE}, stats.t),
    ("FisherSnedecor", {"df1": [3.0, 1.5], "df2": SHAPE}, stats.f),
    ("Pareto", {"scale": SCALE, "alpha": SHAPE}, lambda s, a: stats.pareto(a, 0, s)),
    ("Weibull", {"scale": SCALE, "concentration": SHAPE}, lambda s, k: stats.weibull_min(k, 0, s)),
    ("Bernoulli", {"probs": P}, stats.bernoulli),
    ("Bernoulli", {"logits": LOC}, lambda x: stats.bernoulli(sigmoid(x))),
    ("Binomial", {"total_count": 7, "probs": P}, stats.binom),
    ("Geometric", {"probs": P}, lambda p: stats.geom(p, -1)),
    ("Geometric", {"logits": LOC}, lambda x: stats.geom(sigmoid(x), -1)),
    ("NegativeBinomial", {"total_count": SHAPE, "probs": P}, lambda n, p: stats.nbinom(n, 1 - p)),
    ("Poisson", {"rate": SHAPE}, stats.poisson),
]
# SciPy's take no batches, so these give the log-density of the batch's first member.
OTHERS = [
    ("VonMises", {"loc": LOC, "concentration": SHAPE}, stats.vonmises(SHAPE[0], LOC[0]).logpdf),
    ("Categorical", {"probs": SHARES}, lambda x: np.log(SHARES[0])[x]),
    ("OneHotCategorical", {"probs": SHARES}, stats.multinomial(1, SHARES[0]).logpmf),
    ("Multinomial", {"total_count": 5, "probs": SHARES}, stats.multinomial(5, SHARES[0]).logpmf),
    ("Dirichlet", {"concentration": [SHAPE, SCALE]}, lambda x: stats.dirichlet(SHAPE).logpdf(x.T)),
    *(
        ("MultivariateNormal", {"loc": LOCS, **given}, stats.multivariate_normal(LOC, cov).logpdf)
        for given, cov in (
            ({"covariance_matrix": MATRIX}, MATRIX),
            ({"precision_matrix": MATRIX}, np.linalg.inv(MATRIX)),
            ({"scale_tril": [FACTOR] * 3}, np.array(FACTOR) @ np.array(FACTOR).T),
        )
    ),
    (
        "LowRankMultivariateNormal",
        {"loc": LOCS, "cov_factor": [[1.0], [2.0]], "cov_diag": [1.0, 0.5]},
        stats.multivariate_normal(LOC, [[2, 2], [2, 4.5]]).logpdf,
    ),
    (
        "Kumaraswamy",
        {"concentration1": [2.0, 3.0], "concentration0": SHAPE},
        lambda x: stats.beta(1, SHAPE[0]).logpdf(x * x) + np.log(2 * x),
    ),
    (
        "LogisticNormal",
        {"loc": [[0.3], [1.0]], "scale": [0.7]},
        lambda x: stats.norm(0.3, 0.7).logpdf(np.log(x[:, 0] / x[:, 1])) - np.log(x).sum(1),
    ),
    (
        "Wishart",
        {"df": SHAPE, "covariance_matrix": MATRIX},
        lambda x: stats.wishart(SHAPE[0], MATRIX).logpdf(x.T),
    ),
    (
        "LKJCholesky",
        {"dim": 2, "concentration": SHAPE},
        lambda x: stats.beta(SHAPE[0], SHAPE[0], -1, 2).logpdf(x[:, 1, 0]),
    ),
    (
        "RelaxedBernoulli",
        {"temperature": [0.8], "logits": LOC},
        lambda x: (
            stats.logistic(LOC[0] / 0.8, 1.25).logpdf(np.log(x / (1 - x))) - np.log(x - x * x)
        ),
    ),
    (
        "RelaxedOneHotCategorical",
        {"temperature": [1.0], "probs": [[0.5, 0.5], P]},
        lambda x: np.zeros(len(x)),
    ),
]


def tensors_of(library, arguments):
    return {
        name: library.tensor(value, dtype=library.float64, requires_grad=True)
        if isinstance(value, list)
        else value
        for name, value in arguments.items()
    }


def transforms_of(library):
    """Each bijection, and the shape of an input."""
    d, scale = library.distributions, library.tensor([0.5, -2.0, 3.0], dtype=library.float64)
    affine, exp = d.AffineTransform(1.0, scale), d.ExpTransform()
    return {
        "exp": (exp, (3,)),
        "power": (d.ComposeTransform([exp, d.PowerTransform(scale)]), (3,)),
        "sigmoid": (d.SigmoidTransform(), (3,)),
        "softplus": (d.SoftplusTransform(), (3,)),
        "tanh": (d.TanhTransform(), (3,)),
        "affine": (affine.inv, (2, 3)),
        "affine events": (d.AffineTransform(scale, -2.0, event_dim=1), (2, 3)),
        "cdf": (d.CumulativeDistributionTransform(d.Normal(scale, 2.0)), (3,)),
        "independent": (d.IndependentTransform(affine, 2), (2, 3)),
        "reshape": (d.ComposeTransform([exp, d.ReshapeTransform((3, 2), (6,)), exp]), (2, 3, 2)),
        "cat": (d.CatTransform([exp, affine], -1, [1, 3]), (2, 4)),
        "stack": (d.StackTransform([exp, affine]), (2, 3)),
        "simplex": (d.biject_to(d.constraints.simplex), (2, 3)),
        "correlation": (d.biject_to(d.constraints.corr_cholesky), (2, 6)),
        "interval": (d.biject_to(d.constraints.interval(scale, 5.0)), (3,)),
        "below": (d.biject_to(d.constraints.less_than(2.0)), (3,)),
    }
