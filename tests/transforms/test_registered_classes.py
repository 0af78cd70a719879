"""A class that is registered as a pytree node is one to every transform."""

from collections import OrderedDict, deque
from dataclasses import dataclass

import pytest

import cygrad as torch
from cygrad.autograd import Function, forward_ad
from cygrad.func import grad, jacfwd, jacrev, jvp, vjp, vmap
from cygrad.utils import _pytree as pytree
from cygrad.utils.checkpoint import checkpoint


@dataclass
class Line:
    slope: object
    offset: object
    name: str = "line"

    def at(self, x):
        return self.slope * x + self.offset


class Endless:
    pass


pytree.register_pytree_node(
    Line, lambda x: ([x.slope, x.offset], x.name), lambda parts, name: Line(*parts, name)
)
pytree.register_pytree_node(Endless, lambda _: ([Endless(), Endless()], None), lambda *_: Endless())


def line(slope, offset, name="line"):
    return Line(torch.tensor(slope), torch.tensor(offset), name)


def plain(tree):
    return pytree.tree_map(torch.Tensor.tolist, tree)


@pytest.mark.parametrize("transform", [grad, jacrev, jacfwd])
def test_a_derivative_has_the_class_of_its_argument(transform):
    found = transform(lambda p: p["f"].at(3.0) ** 2)({"f": line(2.0, 1.0, "mine")})
    assert plain(found) == {"f": Line(42.0, 14.0, "mine")}


def test_tangents_and_cotangents_are_of_the_class():
    def square(f):
        return Line(f.slope**2, f.slope * f.offset)

    assert plain(jvp(square, (line(2.0, 3.0),), (line(1.0, 1.0),))[1]) == Line(4.0, 5.0)
    _, pull_back = vjp(square, line(2.0, 3.0))
    assert plain(pull_back(line(1.0, 1.0))) == (Line(7.0, 2.0),)


def test_a_cotangent_of_another_class_or_context_is_refused():
    for seed in (line(1.0, 1.0, "other"), (torch.tensor(1.0), torch.tensor(1.0))):
        with pytest.raises(RuntimeError, match="structure"):
            vjp(lambda f: f, line(2.0, 3.0))[1](seed)


def test_vmap_takes_dims_in_the_class():
    mapped = vmap(lambda f: Line(f.at(2.0), f.offset), (Line(0, None),), Line(0, None))
    assert plain(mapped(line([1.0, 2.0], 10.0))) == Line([12.0, 14.0], 10.0)


def test_the_vmap_rule_of_a_function_sees_inside():
    class Evaluate(Function):
        @staticmethod
        def forward(ctx, f):
            raise AssertionError("the rule is to run")

        @staticmethod
        def vmap(info, in_dims, f):
            assert in_dims == (Line(0, None),)
            return f.at(2.0), 0

    assert vmap(Evaluate.apply, (Line(0, None),))(line([1.0, 2.0], 10.0)).tolist() == [12, 14]


def test_a_reentrant_checkpoint_finds_a_tangent_inside():
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(torch.ones(()), torch.ones(()))
        with pytest.raises(RuntimeError, match="forward mode"):
            checkpoint(lambda f: f.at(2.0), Line(dual, 0.0), use_reentrant=True)


def test_a_class_that_unfolds_without_end_is_refused():
    for walk in (pytree.tree_leaves, grad(id), lambda x: checkpoint(id, x, use_reentrant=True)):
        with pytest.raises(RecursionError, match="holds itself"):
            walk(Endless())


def test_only_the_transforms_look_inside_a_subclass_that_is_not_registered():
    class Weights(OrderedDict):
        pass

    weights = Weights(w=deque([torch.tensor(3.0)]))
    assert pytree.tree_structure(weights).is_leaf()
    found = grad(lambda p: p["w"][0] ** 2)(weights)
    assert type(found) is Weights and plain(found["w"]) == deque([6.0])
