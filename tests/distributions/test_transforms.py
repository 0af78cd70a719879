"""Transforms against their Jacobians, and constraints against their transforms."""

import copy

import pytest

import cygrad as torch
from cygrad import distributions as d
from cygrad.distributions import constraints

from .cases import transforms_of


@pytest.mark.parametrize("name", transforms_of(torch))
def test_bijections(name):
    torch.manual_seed(0)
    transform, shape = transforms_of(torch)[name]
    x = torch.randn(shape, dtype=torch.float64)
    y = transform(x)
    assert transform.codomain.check(y).all()
    assert torch.allclose(transform.inv(y), x)
    assert (transform.forward_shape(shape), transform.inverse_shape(y.shape)) == (y.shape, shape)
    free = {
        "simplex": lambda y: y[:, :-1],
        "correlation": lambda y: d.utils.tril_matrix_to_vec(y, -1),
    }
    jacobian = torch.func.jacrev(lambda x: free.get(name, torch.clone)(transform(x)))(x)
    ours = transform.log_abs_det_jacobian(x, y)
    assert ours.shape == shape[: len(shape) - transform.domain.event_dim]
    assert torch.allclose(ours.sum(), jacobian.reshape(x.numel(), -1).slogdet()[1])
    assert torch.allclose(transform.inv.log_abs_det_jacobian(y, x), -ours)
    assert transform.inv.inv == transform
    assert torch.equal(copy.deepcopy(transform).with_cache()(x), y)


@pytest.mark.parametrize(
    "name", ["positive", "unit_interval", "simplex", "lower_cholesky", "positive_definite"]
)
def test_transforms_reach_their_constraints(name):
    torch.manual_seed(0)
    constraint, x = getattr(constraints, name), torch.randn(4, 3, 3, dtype=torch.float64)
    transform = d.transform_to(constraint)
    assert not constraint.check(x).all()
    assert constraint.check(transform(x)).all()
    assert torch.allclose(transform(transform.inv(transform(x))), transform(x))


def test_a_cache_inverts_what_has_rounded():
    squashed = d.TransformedDistribution(d.Normal(30.0, 1.0), d.TanhTransform(cache_size=1))
    y = squashed.rsample((3,))
    assert (y == 1).all()
    assert squashed.log_prob(y).isfinite().all()


def test_a_transform_widens_the_batch_and_the_event():
    torch.manual_seed(0)
    scale = torch.tensor([[1.0, -2.0], [3.0, 4.0]])
    ours = d.TransformedDistribution(d.Normal(0.0, 1.0), d.AffineTransform(0, scale, event_dim=0))
    same, x = d.Normal(0.0, scale.abs()), ours.sample()
    assert len((x / scale).unique()) == 4
    assert torch.allclose(ours.cdf(x), same.cdf(x))
    joint = d.TransformedDistribution(same, d.AffineTransform(0, -1, event_dim=1))
    assert (joint.batch_shape, joint.event_shape) == ((2,), (2,))
    assert torch.allclose(joint.log_prob(x), same.log_prob(x).sum(-1))


def test_many_shares_add_up_in_single_precision():
    torch.manual_seed(0)
    shares = d.biject_to(constraints.simplex)(3 * torch.randn(200, 300))
    assert constraints.simplex.check(shares).all()


@pytest.mark.parametrize("diag", range(-3, 4))
def test_a_triangle_comes_back_from_its_elements(diag):
    for size in (max(-diag, diag + 1), 5, 6):
        matrices = torch.rand(2, size, size).tril(diag)
        elements = d.utils.tril_matrix_to_vec(matrices, diag)
        assert d.utils.vec_to_tril_matrix(elements, diag).equal(matrices)
    with pytest.raises(ValueError, match="no square matrix"):
        d.utils.vec_to_tril_matrix(elements[:, 1:], diag)


def test_the_size_of_a_triangle_is_found_without_making_the_smaller_ones():
    with pytest.raises(ValueError, match="no square matrix"):
        d.utils.vec_to_tril_matrix(torch.ones(0, 2**40))
