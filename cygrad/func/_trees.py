"""Nested tuples, lists and dicts, as a flat list of leaves and the way back."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from cygrad._core.size import Size
from cygrad._core.tensor import Tensor


def _children(tree: Any) -> Iterable[Any] | None:
    if isinstance(tree, (tuple, list)):
        return None if type(tree) is Size else tree
    return tree.values() if isinstance(tree, dict) else None


def leaves(tree: Any) -> list[Any]:
    if isinstance(tree, Tensor) or (children := _children(tree)) is None:
        return [tree]
    found = []
    for child in children:
        if isinstance(child, Tensor):
            found.append(child)
        else:
            found += leaves(child)
    return found


def _rebuild(tree: Any, values: Iterator[Any]) -> Any:
    if isinstance(tree, Tensor) or (children := _children(tree)) is None:
        return next(values)
    parts = [next(values) if isinstance(x, Tensor) else _rebuild(x, values) for x in children]
    if isinstance(tree, dict):
        copy = tree.copy()
        copy.update(zip(tree, parts, strict=True))
        return copy
    return tree._make(parts) if hasattr(tree, "_make") else type(tree)(parts)


def rebuild(tree: Any, values: Iterable[Any]) -> Any:
    """`tree` with other leaves."""
    return _rebuild(tree, iter(values))


def map_tensors(function: Callable[[Tensor], Any], tree: Any) -> Any:
    return rebuild(tree, [function(x) if isinstance(x, Tensor) else x for x in leaves(tree)])


def matching_leaves(values: Any, tree: Any, spread: bool = False) -> list[Any] | None:
    """The leaves of `values` in the order of `tree`'s, or None if the two are nested differently.

    With `spread`, one value may stand for a whole branch.
    """
    children = None if isinstance(tree, Tensor) else _children(tree)
    if _children(values) is None:
        return [values] * len(leaves(tree)) if spread or children is None else None
    if children is None or isinstance(values, dict) != isinstance(tree, dict):
        return None
    if len(values) != len(tree) or (isinstance(tree, dict) and values.keys() != tree.keys()):
        return None
    found = []
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        part = matching_leaves(values[key], tree[key], spread)
        if part is None:
            return None
        found += part
    return found


def tensor_leaves(tree: Any, complaint: str) -> list[Tensor]:
    found = leaves(tree)
    for leaf in found:
        if not isinstance(leaf, Tensor):
            raise RuntimeError(f"{complaint} to hold only tensors, but found {type(leaf).__name__}")
    if not found:
        raise RuntimeError(f"{complaint} to hold at least one tensor")
    return found
