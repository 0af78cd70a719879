import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cygrad as torch
from cygrad._ops.contractions import einsum_plans

RANDOM = np.random.default_rng(0)
LENGTHS = {"a": 2, "b": 3, "c": 1, "d": 4, "E": 2}


def same(tensor, expected):
    np.testing.assert_allclose(tensor.numpy(), expected, 1e-10, 1e-10, strict=True)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text("abcdE", max_size=3), min_size=1, max_size=6), st.data())
def test_einsum_follows_numpy(terms, data):
    letters = data.draw(st.permutations(sorted(set("".join(terms)))))
    output = data.draw(st.sampled_from(["", *["->" + "".join(letters[:n]) for n in range(5)]]))
    equation = ",".join(terms) + output
    arrays = [RANDOM.standard_normal([LENGTHS[each] for each in term]) for term in terms]
    same(torch.einsum(equation, *map(torch.tensor, arrays)), np.einsum(equation, *arrays))


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("...ij, ...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...i,j->j...", [(2, 3, 2), (4,)]),
        ("ij,jk->ik", [(2, 1), (3, 4)]),
        ("ij,jk,kl->li", [(2, 0), (0, 3), (3, 2)]),
        ("ij,ij->j", [(1, 2), (0, 2)]),
    ],
)
def test_einsum_broadcasts(equation, shapes):
    arrays = [RANDOM.standard_normal(shape) for shape in shapes]
    same(torch.einsum(equation, [*map(torch.tensor, arrays)]), np.einsum(equation, *arrays))


def test_einsum_takes_sublists():
    x = torch.tensor(RANDOM.standard_normal((2, 3, 3)))
    same(torch.einsum(x, [..., 0, 1], x, [..., 1, 30], [..., 0, 30]), (x @ x).numpy())


def test_einsum_multiplies_by_the_vector_first():
    products, _ = einsum_plans.plan("ij,jk,k->i", ((50, 50), (50, 50), (50,)))
    assert [{each.left, each.right} for each in products] == [{1, 2}, {0, 3}]


@pytest.mark.parametrize(
    "equation",
    ["ij", "ij,jk,kl", "i,jk", "ij,jk->il", "ij,kl->ii", "i1,jk", "ij,jk", "ii,jk", "..ij,kl"],
)
def test_bad_equations(equation):
    with pytest.raises(RuntimeError, match="einsum"):
        torch.einsum(equation, torch.ones(2, 3), torch.ones(2, 3))


def test_products_follow_numpy():
    a, b = RANDOM.standard_normal((2, 4, 3)), RANDOM.standard_normal((4, 3))
    x, y = torch.tensor(a), torch.tensor(b)
    same(torch.tensordot(x, y), np.tensordot(a, b))
    same(torch.tensordot(x, y, ([1], [-2])), np.tensordot(a, b, ([1], [-2])))
    same(x.inner(y), np.inner(a, b))
    same(x.kron(y), np.kron(a, b))
    same(x.cross(y[None], -1), np.cross(a, b))
    same((x[0, 0] * 1j).vdot(y[0] + 1j), np.vdot(a[0, 0] * 1j, b[0] + 1j))


def test_a_zero_beta_ignores_nan():
    nans, ones = torch.full((1, 1), torch.nan), torch.ones(2, 1, 1)
    assert nans.addbmm(ones, ones, beta=0) == 2
    assert nans.addr(ones[0, 0], ones[0, 0], beta=0) == 1


def test_plans_of_ever_new_equations_are_forgotten():
    plans, x = einsum_plans.PlanCache(), ((2, 2),)
    for spaces in range(200):
        plans["ij" + " " * (50_000 + spaces), x]
    assert 0 < sum(len(equation) for equation, _ in plans) <= plans.limit
    assert ("ij" + " " * 50_199, x) in plans


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((90, 70), (30, 70, 2)),
        ((30, 2, 70), (1, 70, 90)),
        ((6, 1, 3, 90), (1, 7, 90, 4)),
        ((2, 1, 5, 1, 3, 90), (6, 5, 4, 90, 2)),
    ],
)
def test_broadcast_products_and_their_gradients(left, right):
    a, b = RANDOM.standard_normal(left), RANDOM.standard_normal(right)
    x, y = (torch.tensor(each, requires_grad=True) for each in (a, b))
    product = x @ y
    assert product.is_contiguous()
    same(product.detach(), a @ b)
    weights = RANDOM.standard_normal(product.shape)
    product.backward(torch.tensor(weights))
    same(x.grad, torch.tensor(weights @ b.mT).sum_to_size(left).numpy())
    same(y.grad, torch.tensor(a.mT @ weights).sum_to_size(right).numpy())
