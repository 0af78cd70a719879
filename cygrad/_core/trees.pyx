"""Nested containers as a flat list of leaves, and the way back: the one pytree.

The containers are the built-in ones and the classes in `NODES`. The transforms also look inside
subclasses of tuple, list and dict that nobody registered, which to `flatten` are leaves.
"""

cimport cython

from collections import OrderedDict, defaultdict, deque, namedtuple

from cygrad._core.tensor.tensor cimport Tensor

from cygrad._core.tensor.size import Size


cdef enum:
    MAX_DEPTH = 1000  # Whatever Python's recursion limit is, since these walks use the C stack.
    MAX_REPEATS = 1 << 22  # Parts that are met again, because a container stands in several places.


@cython.final
@cython.binding(False)
cdef class NodeDef:
    """NodeDef(type, flatten_fn, unflatten_fn)\n--\n
    How to take a container apart, as (children, context), and to put it together again."""

    cdef readonly object type, flatten_fn, unflatten_fn
    cdef bint is_built_in

    def __cinit__(self, type, flatten_fn, unflatten_fn):
        self.type, self.flatten_fn, self.unflatten_fn = type, flatten_fn, unflatten_fn


cdef NodeDef built_in(object kind, object flatten_fn, object unflatten_fn):
    cdef NodeDef node = NodeDef(kind, flatten_fn, unflatten_fn)
    node.is_built_in = True
    return node


def _items_and_type(tree):
    return tree, type(tree)


def _values_and_keys(tree):
    return tree.values(), list(tree)


def _refilled(values, tree):
    copy = tree.copy()
    copy.update(zip(tree, values))
    return copy


cdef dict nodes = {
    each.type: each
    for each in [
        built_in(tuple, lambda x: (x, None), lambda parts, _: tuple(parts)),
        built_in(list, lambda x: (x, None), lambda parts, _: list(parts)),
        built_in(deque, lambda x: (x, x.maxlen), deque),
        built_in(namedtuple, _items_and_type, lambda parts, kind: tuple.__new__(kind, parts)),
        built_in(dict, _values_and_keys, lambda parts, keys: dict(zip(keys, parts))),
        built_in(OrderedDict, _values_and_keys, lambda parts, keys: OrderedDict(zip(keys, parts))),
        built_in(
            defaultdict,
            lambda x: (x.values(), [x.default_factory, list(x)]),
            lambda parts, context: defaultdict(context[0], zip(context[1], parts)),
        ),
    ]
}
NODES = nodes
cdef NodeDef plain_tuple = nodes[tuple], named_tuple = nodes[namedtuple]
cdef NodeDef other_dict = built_in(dict, lambda x: (x.values(), x), _refilled)
cdef NodeDef other_sequence = built_in(list, _items_and_type, lambda parts, kind: kind(parts))


cpdef NodeDef node_of(tree, bint subclasses=False):
    """How to look inside `tree`, or None for a leaf."""
    if type(tree) is Tensor:
        return None
    if type(tree) is tuple:
        return plain_tuple
    cdef NodeDef node = nodes.get(type(tree))
    if node is not None or not isinstance(tree, (tuple, list, dict)):
        return node
    if isinstance(tree, tuple) and hasattr(tree, "_fields"):
        return named_tuple
    if not subclasses or type(tree) is Size:
        return None
    return other_dict if isinstance(tree, dict) else other_sequence


cdef inline object children_of(object tree, NodeDef node):
    if type(tree) is tuple or type(tree) is list:
        return tree
    return tree.values() if type(tree) is dict else node.flatten_fn(tree)[0]


cdef inline int deeper(int depth) except -1:
    if depth == MAX_DEPTH:
        raise RecursionError(f"containers are nested over {MAX_DEPTH} deep, or one holds itself")
    return depth + 1


@cython.final
@cython.internal
cdef class Walk:
    """Gathers leaves, and enters each container once however often the tree holds it."""

    cdef list leaves
    cdef object is_leaf, describe
    # By id: the container, which keeps that id taken, its description, its leaves and its size.
    cdef dict seen
    cdef Py_ssize_t parts, repeats

    def __cinit__(self):
        self.leaves = []

    cdef object visit(self, object tree, int depth):
        cdef NodeDef node = None
        cdef Py_ssize_t first_part = self.parts, first_leaf = len(self.leaves)
        if self.is_leaf is None or not self.is_leaf(tree):
            node = node_of(tree, self.describe is None)
        if node is not None and self.seen and (known := self.seen.get(id(tree))) is not None:
            return self.repeat(known)
        self.parts += 1
        if node is None:
            self.leaves.append(tree)
            return None if self.describe is None else self.describe(None, None, [])
        description = None
        if self.describe is None:
            for child in children_of(tree, node):
                if type(child) is Tensor and depth < MAX_DEPTH:
                    self.leaves.append(child)
                    self.parts += 1
                else:
                    self.visit(child, deeper(depth))
        else:
            children, context = node.flatten_fn(tree)
            branches = [self.visit(child, deeper(depth)) for child in children]
            description = self.describe(node.type, context, branches)
        if depth:
            self.seen = self.seen or {}
            self.seen[id(tree)] = (
                tree, description, first_leaf, len(self.leaves), self.parts - first_part
            )
        return description

    cdef object repeat(self, tuple known):
        _, description, start, stop, size = known
        self.parts += size
        self.repeats += size
        if self.repeats > MAX_REPEATS:
            raise ValueError(
                "the same containers are nested so often that they unfold into over "
                f"{MAX_REPEATS} repeated parts"
            )
        self.leaves += self.leaves[start:stop]
        return description


cpdef list leaves(tree):
    cdef Walk walk = Walk.__new__(Walk)
    walk.visit(tree, 0)
    return walk.leaves


def flatten(tree, is_leaf, describe not None):
    """The leaves, and `describe(type, context, descriptions of the children)` for the root."""
    cdef Walk walk = Walk.__new__(Walk)
    walk.is_leaf, walk.describe = is_leaf, describe
    return walk.leaves, walk.visit(tree, 0)


cdef object rebuilt(object tree, object values, int depth):
    cdef NodeDef node = node_of(tree, True)
    if node is None:
        return next(values)
    if type(tree) is dict:
        return {key: rebuilt(each, values, deeper(depth)) for key, each in (<dict>tree).items()}
    is_plain = type(tree) is tuple or type(tree) is list
    children, context = (tree, None) if is_plain else node.flatten_fn(tree)
    parts = [rebuilt(child, values, deeper(depth)) for child in children]
    if is_plain:
        return tuple(parts) if type(tree) is tuple else parts
    return node.unflatten_fn(parts, context)


def rebuild(tree, values):
    """`tree`, which `leaves` has taken apart, with other leaves."""
    return rebuilt(tree, iter(values), 0)


def map_tensors(function, tree):
    return rebuild(tree, [function(x) if isinstance(x, Tensor) else x for x in leaves(tree)])


cdef tuple paired_children(object values, NodeDef values_node, object tree, NodeDef node):
    """The children of two containers under the same keys, or None if they do not correspond."""
    if values_node.is_built_in and node.is_built_in:
        if isinstance(values, dict) != isinstance(tree, dict) or len(values) != len(tree):
            return None
        return None if isinstance(tree, dict) and values.keys() != tree.keys() else (values, tree)
    if values_node is not node:
        return None
    (ours, our_context), (theirs, context) = node.flatten_fn(values), node.flatten_fn(tree)
    ours, theirs = list(ours), list(theirs)
    fits = len(ours) == len(theirs) and (our_context is context or our_context == context)
    return (ours, theirs) if fits else None


cdef bint match(object values, object tree, bint spread, list found, int depth) except -1:
    cdef NodeDef values_node = node_of(values, True), node = node_of(tree, True)
    if values_node is None:
        if node is None:
            found.append(values)
        elif spread:
            found += [values] * len(leaves(tree))
        return spread or node is None
    if node is None or (both := paired_children(values, values_node, tree, node)) is None:
        return False
    ours, theirs = both
    for key in theirs if isinstance(theirs, dict) else range(len(theirs)):
        if not match(ours[key], theirs[key], spread, found, deeper(depth)):
            return False
    return True


cpdef list matching_leaves(values, tree, bint spread=False):
    """The leaves of `values` in the order of `tree`'s, or None if the two are nested differently.

    With `spread`, one value may stand for a whole branch.
    """
    cdef list found = []
    if node_of(values, True) is not None:
        leaves(values), leaves(tree)  # These refuse what is too large to unfold.
    return found if match(values, tree, spread, found, 0) else None


def tensor_leaves(tree, complaint):
    found = leaves(tree)
    for leaf in found:
        if not isinstance(leaf, Tensor):
            raise RuntimeError(f"{complaint} to hold only tensors, but found {type(leaf).__name__}")
    if not found:
        raise RuntimeError(f"{complaint} to hold at least one tensor")
    return found


def tensors_in(tree):
    """The tensors, in no order, for callers that pass the tree on as it is.

    Built-in containers may be of any depth, and shared or cyclic.
    """
    cdef list found = [], pending = [(tree, 0)]
    cdef dict seen = {}
    cdef NodeDef node
    while pending:
        value, depth = pending.pop()
        if isinstance(value, Tensor):
            found.append(value)
        elif (node := node_of(value, True)) is not None and id(value) not in seen:
            seen[id(value)] = value
            if not node.is_built_in:  # It could make new children without end.
                depth = deeper(depth)
            pending += [(child, depth) for child in children_of(value, node)]
    return found
