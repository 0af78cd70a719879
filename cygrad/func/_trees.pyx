"""Nested tuples, lists and dicts, as a flat list of leaves and the way back."""

from cygrad._core.tensor cimport Tensor

from cygrad._core.size import Size


cdef extern from "Python.h":
    # A tree may hold itself, which must not overflow the stack.
    int descend "Py_EnterRecursiveCall"(const char* place) except *
    void ascend "Py_LeaveRecursiveCall"()


cdef object children_of(object tree):
    if isinstance(tree, (tuple, list)):
        return None if type(tree) is Size else tree
    return tree.values() if isinstance(tree, dict) else None


cpdef list leaves(tree):
    if (children := children_of(tree)) is None:
        return [tree]
    descend("")
    try:
        return [leaf for child in children for leaf in leaves(child)]
    finally:
        ascend()


cdef object rebuilt(object tree, object values):
    if (children := children_of(tree)) is None:
        return next(values)
    descend("")
    try:
        parts = [rebuilt(child, values) for child in children]
    finally:
        ascend()
    if type(tree) is tuple:
        return tuple(parts)
    if isinstance(tree, dict):
        copy = tree.copy()
        copy.update(zip(tree, parts))
        return copy
    return tree._make(parts) if hasattr(tree, "_make") else type(tree)(parts)


def rebuild(tree, values):
    """`tree` with other leaves."""
    return rebuilt(tree, iter(values))


def map_tensors(function, tree):
    return rebuilt(tree, iter([function(x) if isinstance(x, Tensor) else x for x in leaves(tree)]))


cpdef list matching_leaves(values, tree, bint spread=False):
    """The leaves of `values` in the order of `tree`'s, or None if the two are nested differently.

    With `spread`, one value may stand for a whole branch.
    """
    children = children_of(tree)
    if children_of(values) is None:
        return [values] * len(leaves(tree)) if spread or children is None else None
    if children is None or isinstance(values, dict) != isinstance(tree, dict):
        return None
    if len(values) != len(tree) or (isinstance(tree, dict) and values.keys() != tree.keys()):
        return None
    cdef list found = []
    descend("")
    try:
        for key in tree if isinstance(tree, dict) else range(len(tree)):
            part = matching_leaves(values[key], tree[key], spread)
            if part is None:
                return None
            found += part
    finally:
        ascend()
    return found


def tensor_leaves(tree, complaint):
    found = leaves(tree)
    for leaf in found:
        if not isinstance(leaf, Tensor):
            raise RuntimeError(f"{complaint} to hold only tensors, but found {type(leaf).__name__}")
    if not found:
        raise RuntimeError(f"{complaint} to hold at least one tensor")
    return found
