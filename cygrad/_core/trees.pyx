"""Nested tuples, lists and dicts, as a flat list of leaves and the way back."""

from cygrad._core.tensor.tensor cimport Tensor

from cygrad._core.tensor.size import Size


cdef enum:
    MAX_DEPTH = 1000  # Whatever Python's recursion limit is, since these walks use the C stack.
    MAX_REPEATS = 1 << 22  # Parts that are met again, because a container stands in several places.


cdef object children_of(object tree):
    if isinstance(tree, (tuple, list)):
        return None if type(tree) is Size else tree
    return tree.values() if isinstance(tree, dict) else None


cdef inline int deeper(int depth) except -1:
    if depth == MAX_DEPTH:
        raise RecursionError(
            f"tuples, lists and dicts are nested over {MAX_DEPTH} deep, or one holds itself"
        )
    return depth + 1


cdef Py_ssize_t measure(object tree, int depth, dict sizes, Py_ssize_t* repeats) except -1:
    """How many parts a walk meets, found without entering any container twice."""
    cdef Py_ssize_t size = 1
    if (children := children_of(tree)) is None:
        return 1
    if depth and (known := sizes.get(id(tree))) is not None:
        size = known[0]
        repeats[0] += size
        if repeats[0] > MAX_REPEATS:
            raise ValueError(
                "nested tuples, lists and dicts hold the same containers so often that they "
                f"unfold into over {MAX_REPEATS} repeated parts"
            )
        return size
    for child in children:
        size += measure(child, deeper(depth), sizes, repeats)
    if depth:
        sizes[id(tree)] = size, tree  # Holding it keeps its id its own.
    return size


cdef int check_size(object tree) except -1:
    cdef Py_ssize_t repeats = 0
    measure(tree, 0, {}, &repeats)
    return 0


cdef list gather(object tree, list found, int depth):
    if (children := children_of(tree)) is None:
        found.append(tree)
    else:
        for child in children:
            gather(child, found, deeper(depth))
    return found


cpdef list leaves(tree):
    check_size(tree)
    return gather(tree, [], 0)


cdef object rebuilt(object tree, object values, int depth):
    if (children := children_of(tree)) is None:
        return next(values)
    parts = [rebuilt(child, values, deeper(depth)) for child in children]
    if type(tree) is tuple:
        return tuple(parts)
    if isinstance(tree, dict):
        copy = tree.copy()
        copy.update(zip(tree, parts))
        return copy
    return tree._make(parts) if hasattr(tree, "_make") else type(tree)(parts)


def rebuild(tree, values):
    """`tree`, which `leaves` has taken apart, with other leaves."""
    return rebuilt(tree, iter(values), 0)


def map_tensors(function, tree):
    return rebuild(tree, [function(x) if isinstance(x, Tensor) else x for x in leaves(tree)])


cdef bint match(object values, object tree, bint spread, list found, int depth) except -1:
    children = children_of(tree)
    if children_of(values) is None:
        found += [values] * len(gather(tree, [], depth))
        return spread or children is None
    if children is None or isinstance(values, dict) != isinstance(tree, dict):
        return False
    if len(values) != len(tree) or (isinstance(tree, dict) and values.keys() != tree.keys()):
        return False
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        if not match(values[key], tree[key], spread, found, deeper(depth)):
            return False
    return True


cpdef list matching_leaves(values, tree, bint spread=False):
    """The leaves of `values` in the order of `tree`'s, or None if the two are nested differently.

    With `spread`, one value may stand for a whole branch.
    """
    cdef list found = []
    check_size(values)
    check_size(tree)
    return found if match(values, tree, spread, found, 0) else None


def tensor_leaves(tree, complaint):
    found = leaves(tree)
    for leaf in found:
        if not isinstance(leaf, Tensor):
            raise RuntimeError(f"{complaint} to hold only tensors, but found {type(leaf).__name__}")
    if not found:
        raise RuntimeError(f"{complaint} to hold at least one tensor")
    return found
