"""Closed-form divergences against averages over draws."""

import itertools
import math

import numpy as np
import pytest

import cygrad as torch
from cygrad import distributions as d
from cygrad.distributions.kl import _RULES

from .cases import OTHERS, SCALARS, tensors_of

CASES = {name: arguments for name, arguments, _ in reversed(SCALARS + OTHERS)}
PAIRS = sorted(set(itertools.product(CASES, CASES)) & {(p.__name__, q.__name__) for p, q in _RULES})
PAIRS += [(name, name) for name in ("LogNormal", "InverseGamma", "Chi2")]


def moved(arguments):
    return {
        name: (np.array(value) * 0.9 + (-0.5 if name == "low" else 0.05)).tolist()
        if isinstance(value, list)
        else value
        for name, value in arguments.items()
    }


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_closed_forms(first, second):
    torch.manual_seed(0)
    p = getattr(d, first)(**tensors_of(torch, moved(CASES[first])))
    q = getattr(d, second)(**tensors_of(torch, CASES[second]), validate_args=False)
    with torch.no_grad():
        x = p.sample((20000,))
        exact, terms = d.kl_divergence(p, q), p.log_prob(x) - q.log_prob(x)
    assert exact.shape == terms.shape[1:]
    assert exact[~q.support.check(x).all(0)].isinf().all()
    finite = exact.isfinite()
    assert ((exact - terms.mean(0)).abs() <= 5 * terms.std(0) / 20000**0.5 + 1e-9)[finite].all()
    assert finite.all() or second in ("Uniform", "Exponential", "Pareto")


def test_impossible_outcomes():
    sure, fair = torch.tensor([1.0, 0.0]), torch.tensor([0.5, 0.5])
    for kind in (d.Bernoulli, d.Categorical):
        assert d.kl_divergence(kind(fair), kind(sure)).isinf().all()
        assert d.kl_divergence(kind(sure), kind(fair)).mean().item() == pytest.approx(
            math.log(2), abs=1e-5
        )
    assert d.kl_divergence(d.Bernoulli(0.5), d.Bernoulli(logits=30.0)).isfinite()


def test_wrappers_and_unknown_pairs():
    p, q = d.Normal(torch.zeros(3), 1.0), d.Normal(torch.ones(3), 1.0)
    assert d.kl_divergence(d.Independent(p, 1), d.Independent(q, 1)) == 1.5
    twice, thrice = (d.TransformedDistribution(p, d.AffineTransform(0, k)) for k in (2, 3))
    for pair in ((twice, thrice), (p, d.Poisson(1.0))):
        with pytest.raises(NotImplementedError, match="register_kl"):
            d.kl_divergence(*pair)


def test_an_exponential_family_of_ones_own():
    class Wait(d.ExponentialFamily):
        _mean_carrier_measure = 0

        def __init__(self, rate):
            self._natural_params = (-rate,)
            super().__init__(rate.shape, validate_args=False)

        def _log_normalizer(self, x):
            return -(-x).log()

    a, b = torch.tensor([0.5, 2.0], requires_grad=True), torch.tensor(3.0)
    ours, known = (d.kl_divergence(k(a), k(b)) + k(a).entropy() for k in (Wait, d.Exponential))
    assert torch.allclose(ours, known)
    assert torch.allclose(*(torch.autograd.grad(each.sum(), a)[0] for each in (ours, known)))
