"""The private parts of modules, distributions, loaders and trees that libraries lean on."""

import copy
import inspect
import pickle
from collections import namedtuple

import pytest

import cygrad
from cygrad import distributions, nn
from cygrad.utils import _pytree as pytree
from cygrad.utils.data import _collate, default_collate


def test_older_hooks_of_the_state():
    layer = nn.Linear(1, 1, bias=False)
    layer._register_state_dict_hook(lambda module, state, prefix, notes: {"w": state["weight"] + 1})
    layer._register_load_state_dict_pre_hook(lambda state, *_: state.update(weight=state.pop("w")))
    before = layer.weight.item()
    layer.load_state_dict(layer.state_dict())
    assert layer.weight.item() == pytest.approx(before + 1)


def test_members_signatures_and_calls():
    class Doubled(nn.Identity):
        def _call_impl(self, x):
            return 2 * super()._call_impl(x)

    class Strict(nn.ModuleDict):
        def update(self, modules):
            raise AssertionError

    model = nn.Sequential(nn.Linear(1, 1), Strict())
    members = model._named_members(lambda module: module._parameters.items(), prefix="net")
    assert list(dict(members)) == ["net.0.weight", "net.0.bias"]
    assert list(inspect.signature(model).parameters) == ["args", "kwargs"]
    assert "in_features" in inspect.signature(nn.Linear).parameters
    handle = model.register_forward_hook(print, with_kwargs=True)
    assert (list(model._forward_hooks_with_kwargs), Doubled()(3)) == ([handle.id], 6)


class Prior(distributions.Normal, nn.Module):
    def __init__(self):
        nn.Module.__init__(self)
        distributions.Normal.__init__(self, 1.0, 2.0)


def test_a_distribution_that_is_a_module_can_be_copied():
    for twin in copy.copy(Prior()), copy.deepcopy(Prior()), pickle.loads(pickle.dumps(Prior())):
        assert (twin.variance.item(), twin.training) == (4, True)


def test_distributions_follow_their_private_state():
    class Reshaped(distributions.MultivariateNormal):
        event_shape = (2, 2)

    given = cygrad.zeros(4), cygrad.eye(4)
    assert Reshaped(*given).entropy() == distributions.MultivariateNormal(*given).entropy()
    beta = distributions.Beta(1.0, 1.0)
    beta._dirichlet.concentration = cygrad.tensor([3.0, 1.0])
    assert (beta.concentration1.item(), beta.mean.item()) == (3, 0.75)


def test_a_class_can_join_the_default_collation(monkeypatch):
    rule = lambda batch, collate_fn_map: sum(batch)  # noqa: E731
    monkeypatch.setitem(_collate.default_collate_fn_map, complex, rule)
    assert default_collate([{"z": 1j}, {"z": 2j}]) == {"z": 3j}


def test_paths_in_trees():
    tree = {"a": [1, namedtuple("Pair", "x y")(2, 3)]}
    pairs, spec = pytree.tree_flatten_with_path(tree)
    assert [pytree.keystr(path) for path, _ in pairs] == ["['a'][0]", "['a'][1].x", "['a'][1].y"]
    assert [pytree.key_get(tree, path) for path, _ in pairs] == [1, 2, 3]
    assert pytree.tree_map_with_path(lambda path, x: len(path), tree) == {"a": [2, (3, 3)]}
    assert pytree._broadcast_to_and_flatten({"a": [0, None]}, spec) == [0, None, None]
    assert pytree._broadcast_to_and_flatten([0], spec) is None
    assert isinstance(spec.child(0).child(0), pytree.LeafSpec)
    assert not isinstance(spec, pytree.LeafSpec)
