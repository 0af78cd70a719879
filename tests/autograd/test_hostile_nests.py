"""Nests that hold themselves, are very deep, or unfold exponentially."""

import sys

import pytest

import cygrad as torch
from cygrad.autograd import forward_ad
from cygrad.func import grad, jvp, vjp, vmap
from cygrad.profiler import profile
from cygrad.utils import _pytree
from cygrad.utils.checkpoint import checkpoint
from tests.autograd.helpers import cases, check, function, leaf

pytestmark = pytest.mark.beyond_torch


def cyclic(item):
    nest = [item]
    nest += [nest, nest]
    return nest


def deep(item):
    for _ in range(100_000):
        item = [item]
    return item


def shared(item):
    for _ in range(60):
        item = [item, item]
    return item


nests = pytest.mark.parametrize(
    "make",
    cases({"cyclic": cyclic, "deep": deep, "shared": shared, "empty": lambda _: shared([])}),
)


@nests
def test_a_function_takes_keeps_and_returns_any_nest(make):
    def forward(ctx, x, nest):
        ctx.nest = nest
        return x * 2, nest

    x = leaf([1.0])
    nest = make(x)
    with profile(record_shapes=True):
        y, returned = function(forward, lambda ctx, grad, _: (grad * 2, None))(x, nest)
    same = returned is nest  # A failure must not print the nest.
    assert same
    assert "CustomBackward" in torch.autograd.graph.draw(y).source
    y.backward()
    check(x.grad, [2])


@nests
@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoint_takes_any_nest(make, reentrant):
    x = leaf([3.0])
    checkpoint(lambda x, nest: x * x, x, make(x), use_reentrant=reentrant).backward()
    check(x.grad, [6])


@pytest.mark.parametrize("make", [cyclic, deep, shared])
def test_batches_and_tangents_are_found_at_any_depth(make):
    with pytest.raises(RuntimeError, match="vmap support"):
        vmap(lambda row: function(lambda ctx, nest: row)(make(row)))(torch.ones(2))
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match="forward mode"):
        checkpoint(id, make(forward_ad.make_dual(leaf(1.0), leaf(1.0))), use_reentrant=True)


WALKS = {
    "vmap arguments": lambda nest, x: vmap(lambda *a: a[0], (0, None))(x, nest),
    "vmap results": lambda nest, x: vmap(lambda a: nest)(x),
    "in_dims": lambda nest, x: vmap(abs, (nest,))(x),
    "out_dims": lambda nest, x: vmap(abs, 0, nest),
    "grad": lambda nest, x: grad(lambda a: x.sum())(nest),
    "aux": lambda nest, x: grad(lambda a: (a.sum(), nest), has_aux=True)(x),
    "cotangents": lambda nest, x: vjp(abs, x)[1](nest),
    "jvp": lambda nest, x: jvp(abs, (nest,), (nest,)),
    "pytree": lambda nest, x: _pytree.tree_flatten(nest),
}


@nests
@pytest.mark.parametrize("walk", cases(WALKS))
def test_transforms_refuse_a_nest_that_they_cannot_unfold(make, walk):
    x, limit = torch.ones(2), sys.getrecursionlimit()
    sys.setrecursionlimit(10**6)
    try:
        with pytest.raises((RecursionError, ValueError), match="holds itself|repeated parts"):
            walk(make(x), x)
    finally:
        sys.setrecursionlimit(limit)


def test_a_container_may_stand_in_several_places():
    pair = [torch.ones(2), torch.zeros(2)]
    assert vmap(lambda nest: nest[0][0] + nest[1][0])([pair, pair]).tolist() == [2, 2]
    assert _pytree.tree_map(lambda x: x + 1, [[1, 2]] * 2 + [3]) == [[2, 3], [2, 3], 4]
