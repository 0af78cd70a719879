"""Nested containers as a list of leaves and a description of the nesting."""

from collections import OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

PyTree: TypeAlias = Any
Context: TypeAlias = Any
_IsLeaf: TypeAlias = Callable[[PyTree], bool] | None
_MAX_REPEATS = 1 << 22


class NodeDef(NamedTuple):
    """How to take a container apart, as (children, context), and to put it together again."""

    type: Any
    flatten_fn: Callable[[Any], tuple[Iterable[Any], Context]]
    unflatten_fn: Callable[[list[Any], Context], Any]


SUPPORTED_NODES: dict[Any, NodeDef] = {}


def register_pytree_node(
    cls: Any,
    flatten_fn: Callable[[Any], tuple[Iterable[Any], Context]],
    unflatten_fn: Callable[[list[Any], Context], Any],
    *,
    serialized_type_name: str | None = None,
    flatten_with_keys_fn: Callable[..., Any] | None = None,
) -> None:
    """Let the functions here look inside a class.

    The name and the keys serve exporting and key paths, of which cygrad has neither.
    """
    if cls in SUPPORTED_NODES:
        raise ValueError(f"{cls} is already registered as a pytree node")
    SUPPORTED_NODES[cls] = NodeDef(cls, flatten_fn, unflatten_fn)


def _register_builtins() -> None:
    def paired(values: list[Any], keys: list[Any]) -> Any:
        return zip(keys, values, strict=True)

    register = register_pytree_node
    register(tuple, lambda x: (x, None), lambda parts, _: tuple(parts))
    register(list, lambda x: (x, None), lambda parts, _: list(parts))
    register(deque, lambda x: (x, x.maxlen), deque)
    register(namedtuple, lambda x: (x, type(x)), lambda parts, kind: tuple.__new__(kind, parts))
    register(dict, lambda x: (x.values(), list(x)), lambda *both: dict(paired(*both)))
    register(OrderedDict, lambda x: (x.values(), list(x)), lambda *both: OrderedDict(paired(*both)))
    register(
        defaultdict,
        lambda x: (x.values(), [x.default_factory, list(x)]),
        lambda parts, context: defaultdict(context[0], paired(parts, context[1])),
    )


_register_builtins()


def _node_of(tree: PyTree) -> NodeDef | None:
    is_named = isinstance(tree, tuple) and hasattr(tree, "_fields")
    return SUPPORTED_NODES.get(type(tree)) or (SUPPORTED_NODES[namedtuple] if is_named else None)


@dataclass(frozen=True)
class TreeSpec:
    """The nesting of a tree. That of a leaf has no `type`."""

    type: Any
    context: Context
    children_specs: list["TreeSpec"]

    def __hash__(self) -> int:
        return hash((self.type, *self.children_specs))

    @property
    def num_children(self) -> int:
        """How many branches the root has."""
        return len(self.children_specs)

    @property
    def num_leaves(self) -> int:
        """How many leaves the tree has."""
        return 1 if self.is_leaf() else sum(each.num_leaves for each in self.children_specs)

    def is_leaf(self) -> bool:
        """Whether the tree is a single leaf."""
        return self.type is None

    def unflatten(self, leaves: Iterable[Any]) -> PyTree:
        """The tree with these leaves."""
        leaves = list(leaves)
        if len(leaves) != self.num_leaves:
            raise ValueError(f"the tree has {self.num_leaves} leaves, but got {len(leaves)}")
        return self._build(iter(leaves))

    def _build(self, leaves: Iterator[Any]) -> PyTree:
        if self.is_leaf():
            return next(leaves)
        parts = [each._build(leaves) for each in self.children_specs]
        return SUPPORTED_NODES[self.type].unflatten_fn(parts, self.context)

    def flatten_up_to(self, tree: PyTree) -> list[PyTree]:
        """The branches of `tree` that stand where this nesting has leaves."""
        if self.is_leaf():
            return [tree]
        node = _node_of(tree)
        if self.type in (dict, OrderedDict, defaultdict) and node and isinstance(tree, dict):
            keys = self.context[1] if self.type is defaultdict else self.context
            fits, children = tree.keys() == set(keys), [tree.get(key) for key in keys]
        elif node and node.type is self.type:
            parts, context = node.flatten_fn(tree)
            fits, children = context == self.context or self.type is deque, list(parts)
        else:
            fits, children = False, []
        if not fits or len(children) != self.num_children:
            raise ValueError(f"the trees are nested differently, at a {type(tree).__name__}")
        pairs = zip(self.children_specs, children, strict=True)
        return [leaf for spec, child in pairs for leaf in spec.flatten_up_to(child)]


class _Flattening:
    """One walk, which enters each container once however often the tree holds it."""

    def __init__(self, is_leaf: _IsLeaf) -> None:
        self.leaves: list[Any] = []
        self._is_leaf = is_leaf
        # By id: the container, which keeps that id taken, its nesting, its leaves and its size.
        self._seen: dict[int, tuple[PyTree, TreeSpec, slice, int]] = {}
        self._parts = self._repeats = 0

    def describe(self, tree: PyTree) -> TreeSpec:
        if id(tree) in self._seen:
            return self._repeat(*self._seen[id(tree)][1:])
        first_part, first_leaf = self._parts, len(self.leaves)
        self._parts += 1
        if (self._is_leaf and self._is_leaf(tree)) or (node := _node_of(tree)) is None:
            self.leaves.append(tree)
            return TreeSpec(None, None, [])
        children, context = node.flatten_fn(tree)
        spec = TreeSpec(node.type, context, [self.describe(each) for each in children])
        own_leaves = slice(first_leaf, len(self.leaves))
        self._seen[id(tree)] = tree, spec, own_leaves, self._parts - first_part
        return spec

    def _repeat(self, spec: TreeSpec, own_leaves: slice, size: int) -> TreeSpec:
        self._parts += size
        self._repeats += size
        if self._repeats > _MAX_REPEATS:
            raise ValueError(
                "the tree holds the same containers so often that it unfolds into over "
                f"{_MAX_REPEATS} repeated parts"
            )
        self.leaves += self.leaves[own_leaves]
        return spec


def tree_flatten(tree: PyTree, is_leaf: _IsLeaf = None) -> tuple[list[Any], TreeSpec]:
    """The leaves in order, and the nesting. None is a leaf."""
    walk = _Flattening(is_leaf)
    return walk.leaves, walk.describe(tree)


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> PyTree:
    """The inverse of `tree_flatten`."""
    if not isinstance(treespec, TreeSpec):
        raise TypeError(f"treespec must be a TreeSpec, not {type(treespec).__name__}")
    return treespec.unflatten(leaves)


def tree_leaves(tree: PyTree, is_leaf: _IsLeaf = None) -> list[Any]:
    """The leaves in order."""
    return tree_flatten(tree, is_leaf)[0]


def tree_structure(tree: PyTree, is_leaf: _IsLeaf = None) -> TreeSpec:
    """The nesting."""
    return tree_flatten(tree, is_leaf)[1]


def tree_map(
    func: Callable[..., Any], tree: PyTree, *rests: PyTree, is_leaf: _IsLeaf = None
) -> PyTree:
    """The tree of `func` of each leaf, and of what the other trees have in its place."""
    leaves, spec = tree_flatten(tree, is_leaf)
    return spec.unflatten(map(func, leaves, *map(spec.flatten_up_to, rests)))


def tree_map_(
    func: Callable[..., Any], tree: PyTree, *rests: PyTree, is_leaf: _IsLeaf = None
) -> PyTree:
    """Call `func` as `tree_map` does, and return `tree`."""
    tree_map(func, tree, *rests, is_leaf=is_leaf)
    return tree


def tree_map_only(
    type_or_types_or_pred: Any, /, func: Callable[..., Any], tree: PyTree, is_leaf: _IsLeaf = None
) -> PyTree:
    """`tree_map` for the leaves of some types, or for those that a function chooses."""
    chooser = type_or_types_or_pred
    by_type = isinstance(chooser, type) or not callable(chooser)

    def apply(leaf: Any) -> Any:
        return func(leaf) if (isinstance(leaf, chooser) if by_type else chooser(leaf)) else leaf

    return tree_map(apply, tree, is_leaf=is_leaf)


def tree_all(pred: Callable[[Any], bool], tree: PyTree, is_leaf: _IsLeaf = None) -> bool:
    """Whether `pred` holds for every leaf."""
    return all(map(pred, tree_leaves(tree, is_leaf)))


def tree_any(pred: Callable[[Any], bool], tree: PyTree, is_leaf: _IsLeaf = None) -> bool:
    """Whether `pred` holds for some leaf."""
    return any(map(pred, tree_leaves(tree, is_leaf)))
