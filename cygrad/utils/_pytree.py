"""PyTorch's interface to trees: a list of leaves, and a description of the nesting."""

from collections import OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from cygrad._core.trees import NODES, NodeDef, flatten, node_of

PyTree: TypeAlias = Any
Context: TypeAlias = Any
_IsLeaf: TypeAlias = Callable[[PyTree], bool] | None

SUPPORTED_NODES = NODES
_KEYED: dict[Any, Callable[..., Any]] = {}  # Each class's `flatten_with_keys_fn`.


@dataclass(frozen=True)
class SequenceKey:
    """A step down to a position."""

    idx: int

    def __str__(self) -> str:
        return f"[{self.idx!r}]"

    def get(self, sequence: Any) -> Any:
        return sequence[self.idx]


@dataclass(frozen=True)
class MappingKey:
    """A step down to a key."""

    key: Any

    def __str__(self) -> str:
        return f"[{self.key!r}]"

    def get(self, mapping: Any) -> Any:
        return mapping[self.key]


@dataclass(frozen=True)
class GetAttrKey:
    """A step down to an attribute."""

    name: str

    def __str__(self) -> str:
        return f".{self.name}"

    def get(self, obj: Any) -> Any:
        return getattr(obj, self.name)


def register_pytree_node(
    cls: Any,
    flatten_fn: Callable[[Any], tuple[Iterable[Any], Context]],
    unflatten_fn: Callable[[list[Any], Context], Any],
    *,
    serialized_type_name: str | None = None,
    to_dumpable_context: Callable[..., Any] | None = None,
    from_dumpable_context: Callable[..., Any] | None = None,
    flatten_with_keys_fn: Callable[..., Any] | None = None,
) -> None:
    """Let the functions here, the transforms and `Function` look inside a class.

    The name and the dumpable context describe it to an exporter, and cygrad has none.
    """
    if cls in SUPPORTED_NODES:
        raise ValueError(f"{cls} is already registered as a pytree node")
    SUPPORTED_NODES[cls] = NodeDef(cls, flatten_fn, unflatten_fn)
    if flatten_with_keys_fn is not None:
        _KEYED[cls] = flatten_with_keys_fn


_register_pytree_node = _private_register_pytree_node = register_pytree_node


def _deregister_pytree_node(cls: Any) -> None:
    del SUPPORTED_NODES[cls]
    _KEYED.pop(cls, None)


def _get_node_type(tree: PyTree) -> Any:
    node = node_of(tree)
    return type(tree) if node is None else node.type


def tree_is_leaf(tree: PyTree, is_leaf: _IsLeaf = None) -> bool:
    """Whether the functions here do not look inside this."""
    return bool(is_leaf and is_leaf(tree)) or node_of(tree) is None


_is_leaf = tree_is_leaf


def _list_flatten(values: Any) -> tuple[list[Any], Context]:
    return list(values), None


def _dict_flatten(values: Any) -> tuple[list[Any], Context]:
    return list(values.values()), list(values.keys())


def _list_flatten_with_keys(values: Any) -> tuple[list[Any], Context]:
    return [(SequenceKey(i), each) for i, each in enumerate(values)], None


def _dict_flatten_with_keys(values: Any) -> tuple[list[Any], Context]:
    return [(MappingKey(key), each) for key, each in values.items()], list(values.keys())


_list_unflatten, _dict_unflatten = NODES[list].unflatten_fn, NODES[dict].unflatten_fn
_KEYED |= dict.fromkeys((tuple, list, deque), _list_flatten_with_keys)
_KEYED |= dict.fromkeys((dict, OrderedDict, defaultdict), _dict_flatten_with_keys)
_KEYED[namedtuple] = lambda x: (list(zip(map(GetAttrKey, x._fields), x, strict=True)), type(x))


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

    @property
    def num_nodes(self) -> int:
        """How many containers and leaves the tree has."""
        return 1 + sum(each.num_nodes for each in self.children_specs)

    def children(self) -> list["TreeSpec"]:
        """The nestings of the branches."""
        return list(self.children_specs)

    def child(self, index: int) -> "TreeSpec":
        """The nesting of one branch."""
        return self.children_specs[index]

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


class _OfLeaves(type):
    def __instancecheck__(cls, spec: object) -> bool:
        return isinstance(spec, TreeSpec) and spec.is_leaf()


class LeafSpec(metaclass=_OfLeaves):
    """The nesting of a single leaf."""

    def __new__(cls) -> Any:
        return TreeSpec(None, None, [])


treespec_leaf = LeafSpec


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


def tree_iter(tree: PyTree, is_leaf: _IsLeaf = None) -> Iterator[Any]:
    """The leaves in order."""
    return iter(tree_leaves(tree, is_leaf))


def arg_tree_leaves(*args: PyTree, **kwargs: PyTree) -> list[Any]:
    """The leaves of a call's arguments."""
    return tree_leaves((args, kwargs))


def _broadcast_to_and_flatten(
    tree: PyTree, treespec: TreeSpec, is_leaf: _IsLeaf = None
) -> list[Any] | None:
    """A value for each leaf of a nesting, of which `tree` is the top. None if it is not."""
    values, top = tree_flatten(tree, is_leaf)
    try:
        branches = top.flatten_up_to(treespec.unflatten([None] * treespec.num_leaves))
    except ValueError:
        return None
    pairs = zip(values, branches, strict=True)
    return [value for value, branch in pairs for _ in tree_leaves(branch)]


def _with_paths(tree: PyTree, is_leaf: _IsLeaf, path: tuple[Any, ...]) -> Iterator[Any]:
    if tree_is_leaf(tree, is_leaf):
        yield path, tree
        return
    if (kind := _get_node_type(tree)) not in _KEYED:
        raise ValueError(f"{kind} was registered without a flatten_with_keys_fn")
    for key, child in _KEYED[kind](tree)[0]:
        yield from _with_paths(child, is_leaf, (*path, key))


def tree_flatten_with_path(tree: PyTree, is_leaf: _IsLeaf = None) -> tuple[list[Any], TreeSpec]:
    """`tree_flatten`, with each leaf paired with the keys that lead to it."""
    spec = tree_structure(tree, is_leaf)
    return list(_with_paths(tree, is_leaf, ())), spec


def tree_leaves_with_path(tree: PyTree, is_leaf: _IsLeaf = None) -> list[Any]:
    """The pairs of a path and a leaf."""
    return tree_flatten_with_path(tree, is_leaf)[0]


def tree_map_with_path(
    func: Callable[..., Any], tree: PyTree, *rests: PyTree, is_leaf: _IsLeaf = None
) -> PyTree:
    """`tree_map`, where `func` first gets the path."""
    pairs, spec = tree_flatten_with_path(tree, is_leaf)
    rows = zip(pairs, *map(spec.flatten_up_to, rests), strict=True)
    return spec.unflatten(func(*pair, *others) for pair, *others in rows)


def keystr(kp: Iterable[Any]) -> str:
    """A path as Python would write it."""
    return "".join(map(str, kp))


def key_get(obj: Any, kp: Iterable[Any]) -> Any:
    """What a path leads to."""
    for key in kp:
        obj = key.get(obj)
    return obj
