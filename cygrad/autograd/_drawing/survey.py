"""A copy of a graph as plain data, which refers to no node and no tensor."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cygrad._core.autograd import history
from cygrad._core.autograd.accumulate import AccumulateGrad
from cygrad._core.autograd.function import FunctionNode
from cygrad._core.autograd.node import Node
from cygrad._core.autograd.saved import SavedVariable
from cygrad._core.tensor.dtypes import dtype
from cygrad._core.tensor.tensor import Tensor
from cygrad.autograd._drawing import reader

Form = tuple[tuple[int, ...], dtype, str]


class Save(NamedTuple):
    """What one field of a node keeps for backward."""

    field: str
    nbytes: int  # Of memory that is no leaf's or named constant's, nor an earlier node's.
    remark: str  # Why there are no bytes, if there are none.


class Item(NamedTuple):
    """A node, a leaf, or one of the tensors that were asked about."""

    name: str
    forms: tuple[Form, ...]
    saves: tuple[Save, ...] = ()
    released: bool = False
    aliases: tuple[str, ...] = ()  # The user's names for a node's outputs.


class Survey(NamedTuple):
    """Items are numbered: first the nodes in forward order, then leaves, then results."""

    items: list[Item]
    node_count: int
    leaf_count: int
    leaf_bytes: int
    # For each edge, in the forward direction: its ends, which input it is, and whether it is cut.
    sources: np.ndarray
    targets: np.ndarray
    slots: np.ndarray
    cut: np.ndarray


def _form_of(tensor: Tensor) -> Form:
    return tuple(tensor.shape), tensor.dtype, str(tensor.device)


def _place_of(tensor: Tensor) -> object:
    return tensor._storage_id(), tensor.data_ptr(), tensor.shape, tensor.stride()


def _tensors_in(value: Any) -> Iterator[Tensor | None]:
    """The tensors in a raw slot, with None for each that a hook packed into something else."""
    pending: list[Any] = [value]
    seen = set()
    while pending:
        value = pending.pop()
        if issubclass(type(value), Tensor):
            yield value
        elif type(value) is SavedVariable:
            if value.unpack_hook is not None and next(_tensors_in(value.data), None) is None:
                yield None
            elif id(value) not in seen:
                seen.add(id(value))
                pending.append(value.data)
        elif type(value) in (tuple, list, dict) and id(value) not in seen:
            seen.add(id(value))
            pending.extend(value.values() if isinstance(value, dict) else value)


class _Ledger:
    """Charges each block of memory once, to the first node that keeps it."""

    def __init__(self, leaves: list[Tensor], constants: list[Tensor]) -> None:
        self.of_constants = dict(reader.memory_of(each) for each in constants)
        self.of_leaves = dict(reader.memory_of(leaf) for leaf in leaves)
        self.charged: set[object] = set()

    def charge(self, field: str, value: object) -> Save | None:
        nbytes, remarks = 0, set()
        for tensor in (value,) if type(value) is Tensor else _tensors_in(value):
            if tensor is None:
                remarks.add("packed")
                continue
            block, size = reader.memory_of(tensor)
            if block in self.of_leaves:
                remarks.add("leaf")
            elif block in self.of_constants:
                remarks.add("constant")
            elif block in self.charged:
                remarks.add("shared")
            else:
                self.charged.add(block)
                nbytes += size
                remarks.add("")
        if not remarks:
            return None
        return Save(
            "input" if field == "self" else field,
            nbytes,
            "" if "" in remarks else ", ".join(sorted(remarks)),
        )


def _describe(node: Node, ledger: _Ledger, aliases: tuple[str, ...]) -> Item:
    name = type(node).__name__
    slots, released = reader.slots_of(node)
    holder = node
    if name == "CopySlices" and slots and isinstance(slots[0][1], Node):
        holder = slots[0][1]
        name = f"{type(holder).__name__} (in a view)"
        slots, released = reader.slots_of(holder)
    if isinstance(holder, FunctionNode):
        attributes = getattr(holder, "__dict__", {})
        slots += [(f"ctx.{key}", value) for key, value in attributes.items()]
    saves = tuple(filter(None, [ledger.charge(field, value) for field, value in slots]))
    return Item(name, reader.outputs_of(node), saves, released, aliases)


def survey(results: list[tuple[str, Tensor]], names: list[tuple[str, Tensor]]) -> Survey:
    roots = [history.gradient_edge(each) if each.requires_grad else None for _, each in results]
    order, edges = reader.walk(roots)
    leaves = [node.variable for node in order if isinstance(node, AccumulateGrad)]
    nodes = order[: len(order) - len(leaves)]

    leaf_names: dict[object, str] = {}
    aliases: dict[int, tuple[str, ...]] = {}
    for name, tensor in names:
        if tensor.grad_fn is not None:
            aliases[id(tensor.grad_fn)] = (*aliases.get(id(tensor.grad_fn), ()), name)
        else:  # The entries of a `state_dict` are other tensors over the same memory.
            leaf_names.setdefault(id(tensor) if tensor.requires_grad else _place_of(tensor), name)

    ledger = _Ledger(leaves, [tensor for _, tensor in names if not tensor.requires_grad])
    described = (_describe(node, ledger, aliases.get(id(node), ())) for node in nodes)
    distinct: dict[Item, Item] = {}  # Sharing equal ones spares the collector a loop's many copies.
    items = [distinct.setdefault(item, item) for item in described]
    for leaf in leaves:
        name = leaf_names.get(id(leaf)) or leaf_names.get(_place_of(leaf), "")
        items.append(Item(name, (_form_of(leaf),)))
    items += [Item(name, (_form_of(tensor),)) for name, tensor in results]
    sources, targets, slots, cut = edges.T
    leaf_bytes = sum(ledger.of_leaves.values())
    return Survey(items, len(nodes), len(leaves), leaf_bytes, sources, targets, slots, cut != 0)
