"""Gradients at ties, zeros and infinities. Expected values come from the mathematics."""

import math
import warnings

import numpy as np
import pytest

import cygrad as torch
from tests.autograd.helpers import check, const, leaf


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(
    ("values", "expected"),
    [([2.0, 3.0, 4.0], [12, 8, 6]), ([2.0, 0.0, 4.0], [0, 8, 0]), ([0.0, 0.0, 4.0], [0, 0, 0])],
)
def test_prod_gradient_has_history_only_on_request(values, expected, create_graph):
    x = leaf(values)
    (grad,) = torch.autograd.grad(x.prod(), x, create_graph=create_graph)
    assert grad.tolist() == expected
    assert grad.requires_grad == create_graph


def test_tied_maxima_share_one_unit_of_gradient():
    x = leaf([[7, 1, 7], [7, 7, 2]])
    check(torch.autograd.grad(x.max(), x)[0], [[0.25, 0, 0.25], [0.25, 0.25, 0]])
    check(torch.autograd.grad(x.amax(1).sum(), x)[0], [[0.5, 0, 0.5], [0.5, 0.5, 0]])
    values, where = x.max(1)  # With indices, all of it goes to the reported winner.
    check(torch.autograd.grad(values.sum(), x)[0], np.eye(3)[where.tolist()])


def test_product_gradient_is_exact_when_factors_are_zero():
    x = leaf([[2, 3, 5], [2, 0, 5], [0, 3, 0]])
    x.prod(1).sum().backward()
    check(x.grad, [[15, 10, 6], [0, 10, 0], [0, 0, 0]])


def test_power_of_zero_has_finite_gradients():
    base, exponent = leaf([0, 0, 0, 2]), leaf([0, 1, 2, 3])
    (base**exponent).sum().backward()
    check(base.grad, [0, 1, 0, 12])
    check(exponent.grad[1:], [0, 0, 8 * math.log(2)])


def test_norm_of_a_zero_vector_has_zero_gradient():
    x = leaf([[0, 0], [3, 4]])
    x.norm(dim=1).sum().backward()
    check(x.grad, [[0, 0], [0.6, 0.8]])


def test_saturated_sigmoid_is_finite_and_silent():
    x = leaf([-1e4, 0, 1e4], torch.float32)
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        y = x.sigmoid()
        y.sum().backward()
    check(y, [0, 0.5, 1])
    check(x.grad, [0, 0.25, 0])


@pytest.mark.beyond_torch
def test_impossible_branch_of_logsumexp_adds_no_gradient():
    x = leaf(1.5)
    impossible = (x + const([-math.inf, -math.inf])).logsumexp(0)
    total = torch.stack([impossible, 4 * x]).logsumexp(0)  # log(0 + exp(4x)) = 4x
    total.backward()
    check(total, 6)
    check(x.grad, 4)


def test_fully_masked_attention_row_is_zero_and_poisons_nothing():
    q, k = leaf([[[0], [1]]]), leaf([[[1], [3], [9]]])
    v = leaf([[[2], [6], [50]]])
    allowed = torch.tensor([[True, True, False], [False, False, False]])
    out = torch.nn.functional.scaled_dot_product_attention(q, k, v, attn_mask=allowed)
    out.sum().backward()
    check(out, [[[4], [0]]])
    check(q.grad, [[[2], [0]]])  # The covariance of k and v under equal weights.
    check(k.grad, [[[0], [0], [0]]])
    check(v.grad, [[[0.5], [0.5], [0]]])
