"""`utils._pytree`, which libraries lean on."""

from collections import OrderedDict, defaultdict, deque, namedtuple

import pytest

import cygrad as torch
from cygrad.utils import _pytree as pytree


def test_trees():
    point = namedtuple("point", "x y")
    tree = {"b": [1, (2, None)], "a": point(OrderedDict(k=3), deque([4], 2)), 0: defaultdict(int)}
    leaves, spec = pytree.tree_flatten(tree)
    assert leaves == [1, 2, None, 3, 4]
    assert repr(pytree.tree_unflatten(leaves, spec)) == repr(tree)
    assert pytree.tree_leaves(pytree.tree_map_only(int, str, tree)) == ["1", "2", None, "3", "4"]
    assert pytree.tree_map(max, {"a": 1, "b": 5}, {"b": 2, "a": 3}) == {"a": 3, "b": 5}
    assert pytree.tree_map(torch.neg, torch.ones(2).max(0)).values == -1
    assert pytree.tree_leaves([[1], 2], is_leaf=lambda x: x == [1]) == [[1], 2]
    for other in ((1, 2), [1], 3):
        with pytest.raises(ValueError, match="differently"):
            pytree.tree_map(max, [1, 2], other)
    with pytest.raises(ValueError, match="5 leaves"):
        spec.unflatten([1])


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
