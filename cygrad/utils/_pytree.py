"""PyTorch's interface to trees: a list of leaves, and a description of the nesting."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from cygrad._core.trees import NODES, NodeDef, flatten, node_of

PyTree: TypeAlias = Any
Context: TypeAlias = Any
_IsLeaf: TypeAlias = Callable[[PyTree], bool] | None

SUPPORTED_NODES = NODES


def register_pytree_node(
    cls: Any,
    flatten_fn: Callable[[Any], tuple[Iterable[Any], Context]],
    unflatten_fn: Callable[[list[Any], Context], Any],
    *,
    serialized_type_name: str | None = None,
    flatten_with_keys_fn: Callable[..., Any] | None = None,
) -> None:
    """Let the functions here, the transforms and `Function` look inside a class.

    The name and the keys serve exporting and key paths, of which cygrad has neither.
    """
    if cls in SUPPORTED_NODES:
        raise ValueError(f"{cls} is already registered as a pytree node")
    SUPPORTED_NODES[cls] = NodeDef(cls, flatten_fn, unflatten_fn)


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
        node = node_of(tree)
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


def tree_flatten(tree: PyTree, is_leaf: _IsLeaf = None) -> tuple[list[Any], TreeSpec]:
    """The leaves in order, and the nesting. None is a leaf."""
    return flatten(tree, is_leaf, TreeSpec)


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
