import math

import numpy as np
import pytest
from scipy import integrate
from scipy.spatial import distance

import cygrad as torch
from cygrad._ops.statistics import cdist_pdist

RANDOM = np.random.default_rng(0)


def same(tensor, expected):
    np.testing.assert_allclose(tensor.numpy(force=True), np.asarray(expected), 1e-10, 1e-10)


def test_nan_is_skipped_and_gets_no_gradient():
    x = torch.tensor([1, math.nan, 3], requires_grad=True)
    assert (x.nansum(), x.nanmean()) == (4, 2)
    x.nanmean().backward()
    same(x.grad, [0.5, 0, 0.5])


def test_nanmean_of_float16_does_not_overflow():
    assert torch.full((1000,), 300, dtype=torch.float16).nanmean() == 300


def test_covariances_follow_numpy():
    values, counts, weights = RANDOM.random((3, 6)), RANDOM.integers(1, 4, 6), RANDOM.random(6)
    x = torch.tensor(values)
    found = x.cov(fweights=torch.tensor(counts), aweights=torch.tensor(weights))
    same(found, np.cov(values, fweights=counts, aweights=weights))
    same(x.cov(correction=0), np.cov(values, ddof=0))
    same(x.corrcoef(), np.corrcoef(values))


@pytest.mark.parametrize("p", [1, 2, 3, math.inf])
def test_distances_follow_scipy_in_any_bands(p, monkeypatch):
    first, second = RANDOM.random((30, 3)) + 1000, RANDOM.random((4, 3)) + 1000
    x = torch.tensor(first, requires_grad=True)
    mode = "donot_use_mm_for_euclid_dist"
    (whole,) = torch.autograd.grad(torch.cdist(x, torch.tensor(second), p, mode).sum(), x)
    monkeypatch.setattr(cdist_pdist, "_DIFFERENCES_AT_ONCE", 100)
    found = torch.cdist(x, torch.tensor(second), p)
    same(found, distance.cdist(first, second, "minkowski", p=p))
    same(torch.autograd.grad(found.sum(), x)[0], whole.numpy())
    same(torch.pdist(x, p), distance.pdist(first, "minkowski", p=p))


@pytest.mark.parametrize("p", [0.5, 1, 2, 3])
def test_a_distance_of_zero_has_derivatives_of_zero(p):
    x = torch.ones(2, 3, requires_grad=True)
    (grad,) = torch.autograd.grad(torch.cdist(x, x, p).sum(), x, create_graph=True)
    assert not grad.any()
    assert not torch.autograd.grad(grad.sum(), x)[0].any()


@pytest.mark.parametrize("edge_order", [1, 2])
@pytest.mark.parametrize("length", [3, 9])
def test_gradient_follows_numpy(edge_order, length):
    values, points = RANDOM.random((length, 4)), RANDOM.random(4).cumsum()
    found = torch.gradient(
        torch.tensor(values), spacing=[0.3, torch.tensor(points)], edge_order=edge_order
    )
    same(torch.stack(found), np.gradient(values, 0.3, points, edge_order=edge_order))


def test_integrals_and_differences():
    values, points = RANDOM.random((5, 2)), RANDOM.random(5)
    y, x = torch.tensor(values), torch.tensor(points)
    same(torch.trapezoid(y, x, dim=0), integrate.trapezoid(values, points, axis=0))
    same(torch.cumulative_trapezoid(y, dx=2), integrate.cumulative_trapezoid(values, dx=2))
    same(y.diff(2, 0, append=y[:1]), np.diff(values, 2, 0, append=values[:1]))
    assert torch.tensor([True, True, False]).diff().tolist() == [False, True]


def test_histograms_close_their_last_bin():
    x = torch.tensor([-1, 0, 0.5, 1, 2, 3, math.nan], dtype=torch.float64)
    same(x.histc(2, 0, 2), [2, 2])
    same(x.histogram(2, range=(0, 2)).hist, [2, 2])
    values, edges = x[:-1], torch.tensor([0, 0.75, 3], dtype=torch.float64)
    expected = np.histogram(values.numpy(), edges.numpy(), weights=values.numpy(), density=True)
    same(values.histogram(edges, weight=values, density=True).hist, expected[0])
    with pytest.raises(RuntimeError, match="finite range"):
        x.histc()


def test_bincount():
    bins = torch.tensor([2, 0, 2])
    assert bins.bincount(minlength=4).tolist() == [1, 0, 2, 0]
    assert bins.bincount(torch.tensor([0.5, 1, 2])).tolist() == [1, 0, 2.5]
    assert bins[:0].bincount().tolist() == []
    with pytest.raises(RuntimeError, match="negative"):
        (-bins).bincount()


def test_renorm_leaves_short_and_zero_slices_alone():
    x = torch.tensor([[3.0, 4], [0, 0], [0.3, 0.4]], requires_grad=True)
    y = x.renorm(2, 0, 1)
    np.testing.assert_allclose(y.numpy(force=True), [[0.6, 0.8], [0, 0], [0.3, 0.4]], 1e-6)
    y.sum().backward()
    same(x.grad[1:], np.ones((2, 2)))


def test_a_variance_that_overflows_is_infinite():
    assert torch.tensor([1e200, 1e200, 3], dtype=torch.float64).var().item() == float("inf")


def test_trapezoids_of_small_integers_do_not_wrap_around():
    assert torch.trapezoid(torch.tensor([200, 220], dtype=torch.uint8)).item() == 210


@pytest.mark.parametrize(
    ("both", "alone", "name"),
    [
        (torch.var_mean, torch.var, "VarMeanBackward0"),
        (torch.std_mean, torch.std, "StdMeanBackward0"),
    ],
)
def test_spread_and_mean_are_one_node(both, alone, name):
    x = torch.randn(3, 4, requires_grad=True)
    results = both(x, 1)
    assert type(results) is tuple and results[0].grad_fn is results[1].grad_fn
    assert results[0].grad_fn.name() == name and results[1].output_nr == 1
    for found, expected in zip(results, (alone(x, 1), x.mean(1)), strict=True):
        grads = [torch.autograd.grad(y.sum(), x, retain_graph=True) for y in (found, expected)]
        torch.testing.assert_close((found, grads[0]), (expected, grads[1]))


def test_none_stands_for_all_dims():
    x = torch.tensor([[1.0, 5.0], [3.0, 2.0]], requires_grad=True)
    assert x.amin(dim=None, keepdim=True).tolist() == [[1]]
    assert x.roll(1, None).tolist() == [[2, 1], [5, 3]]
    torch.amax(x, None).backward()
    assert x.grad.tolist() == [[0, 1], [0, 0]]
